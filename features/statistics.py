"""Ten statistics of a track, of its local maxima and of its local minima."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..support.graph import DOUBLE, FLOAT, INT, Tensor, concat, op, sort

SERIES = ("track", "maxima", "minima")
STATISTICS = ("min", "max", "range", "mean", "median", "q1", "q3", "iqr", "variance", "mean_abs_diff")
NEIGHBOURS = 2
"""A local maximum is a frame that none within this many frames exceeds; likewise a minimum."""


class Block(NamedTuple):
    """A matrix of features, named row by column."""

    values: Tensor
    rows: Sequence[str]
    columns: Sequence[str]


def series_statistics(tracks: Tensor, count: int) -> Tensor:
    """(count, frames) -> (count, SERIES x STATISTICS)."""
    signed = op("Unsqueeze", concat([tracks, -tracks]), [0])
    peaks = op("MaxPool", signed, kernel_shape=[2 * NEIGHBOURS + 1], pads=[NEIGHBOURS] * 2)
    member = concat([tracks >= tracks, op("Squeeze", signed >= peaks, [0])])
    values, weight = concat([tracks] * 3), member.to(FLOAT)
    size = weight.sum(1)
    mean = (values * weight).sum(1) / size
    variance = ((values - mean).square() * weight).sum(1) / size

    # The series differ in length, so they are laid end to end and found by their offsets.
    offset = size.cumsum(0) - size
    ranked, origin = sort(tracks)
    in_rank_order = _members(concat([ranked] * 3), member.pick(concat([origin] * 3), 1))
    quantiles = _quantiles(size, lambda rank: in_rank_order.take((offset + rank).to(INT)))

    in_time_order = _members(values, member)
    steps = abs(in_time_order - concat([in_time_order[:1], in_time_order[:-1]]))
    travelled = steps.to(DOUBLE).cumsum(0)
    path = travelled.take((offset + size - 1.0).to(INT)) - travelled.take(offset.to(INT))
    mean_step = path.to(FLOAT) / (size - 1.0).clip(1.0)

    table = _table(quantiles, mean, variance, mean_step)
    return table.take(np.arange(3 * count).reshape(3, count).T).reshape(count, -1)


def track_statistics(tracks: Tensor) -> Tensor:
    """(count, frames) -> (count, STATISTICS), of the tracks alone."""
    size, mean, (ranked, _) = tracks.length(1).to(FLOAT), tracks.mean(1), sort(tracks)
    quantiles = _quantiles(size, lambda rank: ranked.take(rank.to(INT), axis=1))
    steps = abs(tracks - concat([tracks[:, :1], tracks[:, :-1]], axis=1))
    return _table(quantiles, mean, (tracks - mean).square().mean(1), steps.sum(1) / (size - 1.0).clip(1.0))


def _quantiles(size: Tensor, at_rank: Callable[[Tensor], Tensor]) -> Tensor:
    """The least value, the quartiles and the greatest, interpolated as NumPy does."""
    rank = (size - 1.0) * np.array([0, 0.25, 0.5, 0.75, 1])
    whole = op("Floor", rank)
    below, above = at_rank(whole), at_rank(op("Ceil", rank))
    return below + (above - below) * (rank - whole)


def _table(quantiles: Tensor, mean: Tensor, variance: Tensor, mean_step: Tensor) -> Tensor:
    least, q1, median, q3, most, average, spread, step = np.eye(8)
    mix = np.stack([least, most, most - least, average, median, q1, q3, q3 - q1, spread, step], axis=1)
    return concat([quantiles, mean, variance, mean_step], axis=1) @ mix


def _members(values: Tensor, member: Tensor) -> Tensor:
    return op("Compress", values, member.reshape(-1))
