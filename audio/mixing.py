"""Several channels to one, without letting them cancel."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

STEP_S = 0.25
CANCELLING = 0.7
"""A sum with under this share of the power that unrelated channels would give is losing something."""
FADE_S = 0.01


def mean_of(frames: NDArray, channel: int | None) -> NDArray:
    """(frames, channels) -> (frames,): the mean, or one channel counted from 1."""
    count = frames.shape[1]
    if channel or count == 1:
        return np.ascontiguousarray(frames[:, min(channel or 1, count) - 1])
    return frames @ np.full(count, 1 / count, np.float32)


def mix(blocks: Iterable[NDArray], *, rate: int, channel: int | None) -> Iterator[NDArray]:
    """The mean of the channels, with those turned over that are in opposite phase to the strongest.

    That is decided in steps of fixed length, so the size of the blocks never changes the answer.
    """
    step, held, signs = round(STEP_S * rate), np.zeros((0, 1), np.float32), None
    for frames in blocks:
        if frames.shape[1] != held.shape[1]:
            yield _mix_steps(held, signs, step, rate)[0]
            held, signs = frames[:0], None
        if channel or frames.shape[1] == 1:
            yield mean_of(frames, channel)
            continue
        held = np.concatenate([held, frames]) if len(held) else frames
        if whole := len(held) - len(held) % step:
            (mixed, signs), held = _mix_steps(held[:whole], signs, step, rate), held[whole:]
            yield mixed
    if len(held):
        yield _mix_steps(held, signs, step, rate)[0]


def _mix_steps(frames: NDArray, signs: NDArray | None, step: int, rate: int) -> tuple[NDArray, NDArray | None]:
    """`signs` are those that the step before had; None at the start."""
    mixed, as_they_are = mean_of(frames, None), np.ones(frames.shape[1], np.float32)
    stride = max(rate // 8000, 1)
    for first in range(0, len(frames), step):
        part, before = frames[first : first + step], signs
        # Differences leave out the rumble, which reaches every microphone alike and would hide a voice that cancels.
        change = np.diff(part[::stride], 2, axis=0)
        covariance = change.T @ change
        signs = as_they_are if signs is None else signs
        if signs @ covariance @ signs < CANCELLING * np.trace(covariance):
            signs = np.where(covariance[np.diag(covariance).argmax()] < 0, -as_they_are, as_they_are)
            signs = signs * signs[0]
        if (signs < 0).any() or (before is not None and (before < 0).any()):
            before = signs if before is None else before
            fade = np.minimum(np.arange(len(part)) / (FADE_S * rate), 1)
            mixed[first : first + step] = (fade * (part @ signs) + (1 - fade) * (part @ before)) / len(signs)
    return mixed, signs
