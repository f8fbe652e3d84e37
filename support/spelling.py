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
_NUMBER = re.compile(r"[+-]?\d{1,12}([.,]\d+)?")
_USUAL = {spelling: usual for usual, spellings in _SPELLINGS.items() for spelling in spellings.split()}


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """The text without letter case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_\-\u2010-\u2014]+", "", unicodedata.normalize("NFKC", text).casefold())


def key(label: str) -> str:
    """The same string for `Non-Violent` and `non_violent`, `angry` and `Anger`, or `1` and `1.0`, but not `-1`."""
    if _NUMBER.fullmatch(number := label.strip().replace("\u2212", "-")):
        return str(float(number.replace(",", "."))).removesuffix(".0")
    return _USUAL.get(plain(label), plain(label))
