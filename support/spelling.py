"""Matching labels however they are spelt."""

import re
import unicodedata
from functools import lru_cache

_SPELLINGS = {
    "female": "f w woman women",
    "male": "m man men",
    "anger": "angry ang",
    "happiness": "happy hap joy joyful",
    "sadness": "sad",
    "fear": "fearful afraid scared fea",
    "disgust": "disgusted dis",
    "surprise": "surprised",
    "boredom": "bored",
    "neutral": "neu",
    "violent": "violence",
    "nonviolent": "nonviolence notviolent noviolence",
}
_USUAL = {spelling: usual for usual, spellings in _SPELLINGS.items() for spelling in spellings.split()}


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """The text without letter case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_\-\u2010-\u2014]+", "", unicodedata.normalize("NFKC", text).casefold())


def key(label: str) -> str:
    """The same string for `Non-Violent` and `non_violent`, or for `angry` and `Anger`."""
    return _USUAL.get(plain(label), plain(label))
