"""Ten statistics of a track, of its local maxima and of its local minima."""

from collections.abc import Sequence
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
    rank = (size - 1.0) * np.array([0, 0.25, 0.5, 0.75, 1])
    below, above = (in_rank_order.take((offset + op(side, rank)).to(INT)) for side in ("Floor", "Ceil"))
    quantiles = below + (above - below) * (rank - op("Floor", rank))

    in_time_order = _members(values, member)
    steps = abs(in_time_order - concat([in_time_order[:1], in_time_order[:-1]]))
    travelled = steps.to(DOUBLE).cumsum(0)
    path = travelled.take((offset + size - 1.0).to(INT)) - travelled.take(offset.to(INT))
    mean_step = path.to(FLOAT) / (size - 1.0).clip(1.0)

    least, q1, median, q3, most, average, spread, step = np.eye(8)
    mix = np.stack([least, most, most - least, average, median, q1, q3, q3 - q1, spread, step], axis=1)
    table = concat([quantiles, mean, variance, mean_step], axis=1) @ mix
    return table.take(np.arange(3 * count).reshape(3, count).T).reshape(count, -1)


def _members(values: Tensor, member: Tensor) -> Tensor:
    return op("Compress", values, member.reshape(-1))
