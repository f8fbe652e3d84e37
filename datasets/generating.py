"""Training windows that are made from nothing: noise alone, screams, and the sounds that pass for screams."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..audio.augment import Augmenter
from ..audio.staging import AMID_TALK, PER_SCREAM, stage
from ..audio.windows import DEFAULT_WINDOW_S, Windows
from ..features.sets import FeatureSet
from ..support.cache import cached, fingerprint
from ..support.parallel import run_all
from .dataset import GENERATED
from .settings import Settings

BATCH = 50


def generate(augmenter: Augmenter, features: FeatureSet, copies: int, settings: Settings) -> dict[str, Windows]:
    """By what they are: "noise", "harmless" or "scream". `copies` is the number of altered copies."""
    length = round((settings.task.window.seconds or DEFAULT_WINDOW_S) * features.rate)
    screams, made = settings.task.augment.screams, {}
    counts = {"noise": np.clip(copies / 3, 100, 2500)}
    counts |= {what: (1 - AMID_TALK) * each * screams for what, each in PER_SCREAM.items()}
    for what, count in counts.items():
        if batches := range(int(count) // BATCH):
            work = partial(_batch, what=what, augmenter=augmenter, features=features, length=length)
            values = np.concatenate(list(run_all(work, batches, jobs=settings.reading.jobs, what=f"generated {what}")))
            made[what] = Windows.timeless(np.full(len(values), GENERATED), values)
    return made


def _batch(number: int, *, what: str, augmenter: Augmenter, features: FeatureSet, length: int) -> NDArray:
    def compute() -> dict[str, NDArray]:
        rng = np.random.default_rng([augmenter.seed, number, *(what.encode() if what != "noise" else ())])
        make: Callable[..., NDArray] = augmenter.noise_alone if what == "noise" else partial(stage, augmenter, what)
        return {"values": np.stack([features(make(rng, rate=features.rate, length=length)) for _ in range(BATCH)])}

    return cached(fingerprint(what, 3, number, augmenter.key, features.key, length), compute)["values"]
