"""The arguments of the cascade's `fit`, as numbers."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_consistent_length

from ..support.errors import VoxError, listed
from .tree import CLASS_LAYER, UNKNOWN


class Encoded(NamedTuple):
    features: NDArray
    classes: NDArray
    layers: dict[str, list[Any]]
    """Each layer's values."""
    labels: dict[str, NDArray]
    """Each row's code in each layer, the class last."""
    group: NDArray
    weight: NDArray
    kind: NDArray


def combined_codes(*columns: NDArray) -> NDArray:
    """One number for each combination of the columns' values, in their order."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1]


def columns_for(layers: Any, rows: int, *, like: Iterable[Any]) -> dict[str, NDArray]:
    """The layers' labels for these rows.

    Cross-validation cuts arrays and DataFrames down to a fold, but hands a dict over whole. The fold is then found
    by the index of one of the arguments in `like`.
    """
    index = next((each.index for each in like if isinstance(each, pd.Series | pd.DataFrame)), None)
    columns = {}
    for name, column in ({} if layers is None else layers).items():
        if len(column) > rows and index is not None:
            # A plain array can only be matched by position, which an index in rising order stands for.
            whole = pd.Series(column)
            ordered = isinstance(column, pd.Series) or index.is_monotonic_increasing
            if ordered and whole.index.is_unique and index.isin(whole.index).all():
                column = whole[index]
        if len(column) != rows:
            raise VoxError(
                f'the layer "{name}" has {len(column)} labels for {rows} rows. In cross-validation, pass '
                "pandas.DataFrame(layers), which scikit-learn can split, or give y as a Series."
            )
        columns[str(name)] = np.asarray(column, object)
    return columns


def encode(
    features: NDArray,
    names: NDArray,
    columns: Mapping[str, NDArray],
    groups: ArrayLike | None,
    sample_weight: ArrayLike | None,
    kinds: ArrayLike | None,
) -> Encoded:
    ones = np.ones(len(names))
    weight = ones if sample_weight is None else check_array(sample_weight, ensure_2d=False, dtype=float)
    check_consistent_length(names, weight, groups, kinds)
    if weight.ndim != 1 or (weight < 0).any() or not weight.any():
        raise VoxError("sample_weight must be one number for each row, with none below 0 and not all zero.")
    kind = np.unique(ones if kinds is None else kinds, return_inverse=True)[1]
    kept = np.flatnonzero(weight)
    if groups is None:
        # Copies of a row must not calibrate each other, so they become one row of their joint weight.
        codes = (pd.factorize(column, sort=True)[0] for column in (names, *columns.values()))
        same = combined_codes(*(column[kept] for column in (features, kind, *codes)))
        kept, weight = kept[np.unique(same, return_index=True)[1]], np.bincount(same, weight[kept])
        features, group = features[kept], np.arange(len(kept))
    else:
        features = features if len(kept) == len(names) else features[kept]
        weight, group = weight[kept], np.unique(np.asarray(groups)[kept], return_inverse=True)[1]

    names, labels, layers = names[kept], {}, {}
    known = np.unique(names[names != ""])
    if len(known) < 2:
        raise VoxError(f"training needs two classes, but there is only one class: {listed(known)}.")
    for name, column in columns.items():
        code, values = pd.factorize(column[kept], sort=True)
        if len(values):
            labels[name], layers[name] = code, values.tolist()
    classes = labels[CLASS_LAYER] = np.where(names != "", np.searchsorted(known, names), UNKNOWN)
    # Calibrating under equal class weights makes the product of the nodes balanced too.
    mass = np.bincount(classes[classes != UNKNOWN], weight[classes != UNKNOWN])
    return Encoded(
        features, known, layers, labels, group, weight * np.append(mass.mean() / mass, 1)[classes], kind[kept]
    )
