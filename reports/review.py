"""The review page: one file that plays each moment, takes an answer, and saves a manifest."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from ..corpora.labels import PICKED_BY
from ..edge.detector import event_labels, rule_of
from ..experiments.candidates import EVENT, NEAR_MISS
from ..experiments.reviewing import Item, Review
from ..support.text import clock
from ..support.writing import replacing
from .media import playable, spectrogram
from .templates import render

GROUP_WORDS = {
    "f0": "pitch",
    "f1": "how far the mouth opens",
    "f2": "the vowels' colour",
    "f3": "the third formant",
    "energy": "changes of loudness",
    "low_energy": "the bass",
    "high_energy": "the treble",
    "mfcc_norm": "the spectrum's unevenness",
    "mfcc": "timbre",
    "mel": "the balance of low and high",
    "shape": "brightness and noisiness",
    "prosody": "melody and pace",
    "modulation": "rhythm",
    "voice": "strain in the voice",
    "coupling": "how pitch and loudness move together",
}


def write_review(review: Review, path: Path) -> None:
    info, script = review.model.info, Path(__file__).with_name("review.js").read_text(encoding="utf-8")
    data = {
        "event": event_labels(info)[0],
        "ordinary": info.ordinary,
        "pickedBy": PICKED_BY,
        "items": [_describe(item, review) for item in review.items],
        "digests": {str(recording.path): recording.digest for recording in review.recordings},
        "earlier": review.earlier,
    }
    page = render(
        "review.html",
        data=data,
        review=review,
        hours=sum(recording.frames / recording.rate for recording in review.recordings) / 3600,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", newline="\n")


def _describe(item: Item, review: Review) -> dict[str, Any]:
    own, rule, rate = item.candidate, rule_of(review.model.info), review.model.rate
    threshold = rule.threshold_of(next((kind for kind in rule.ways if kind.name == own.kind), rule.ways[0]))
    return {
        "file": str(own.recording.path),
        "title": f"{own.recording.path.name} at {clock(own.start)}",
        "reason": own.reason + (f": {own.kind}" if own.kind else ""),
        "why": _why(item, threshold),
        "start": round(own.start, 2),
        "end": round(own.end, 2),
        "from": item.from_s,
        "to": item.from_s + len(item.sound) / rate,
        "threshold": threshold,
        "scores": own.scores.round(3).tolist(),
        "sound": playable(item.sound, rate),
        "picture": spectrogram(item.sound),
    }


def _why(item: Item, threshold: float) -> str:
    own = item.candidate
    opening = {
        EVENT: f"It raised the alarm: its score reached {own.score:.2f}, and the threshold is {threshold:.2f}.",
        NEAR_MISS: f"It raised no alarm: its score reached {own.score:.2f}, and the threshold is {threshold:.2f}.",
    }.get(own.reason, "It is unlike anything that the model learnt from, so its score may mean little.")
    # Gender only routes, and is not shown as a fact about a person. A layer that was hardly reached says nothing.
    heard = [f"{value} ({p:.0%})" for layer, (value, p) in item.layers.items() if layer != "gender" and p >= 0.4]
    groups = [f"{GROUP_WORDS[name]} ({name})" if name in GROUP_WORDS else name for name in item.groups]
    sentences = [opening]
    if heard:
        sentences.append(f"The layers heard: {', then '.join(heard)}.")
    if groups:
        sentences.append(f"What raised the score most: {'; '.join(groups)}.")
    return " ".join(sentences)
