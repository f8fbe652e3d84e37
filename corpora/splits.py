"""A corpus's official split into train, dev and test."""

import pandas as pd

from ..support.errors import VoxError
from ..support.spelling import plain

_SPELLINGS = {
    "train": "train training trn tr trainset",
    "dev": "dev devel development val valid validation validate devset",
    "test": "test testing tst eval evaluation testset",
}
_PARTS = {spelling: part for part, spellings in _SPELLINGS.items() for spelling in spellings.split()}
OTHER_COLUMNS = ("fold", "set", "subset", "partition", "usage")
"""They state a split if they hold nothing but its parts."""


def part_named(name: str) -> str | None:
    return _PARTS.get(plain(name))


def with_split(rows: pd.DataFrame) -> pd.DataFrame:
    """One corpus's rows, with `split` as train, dev or test throughout, or empty throughout."""
    for column in rows.columns[rows.columns.map(plain).isin(OTHER_COLUMNS)]:
        values = set(rows[column]) - {""}
        if values and all(map(part_named, values)) and (rows["split"] == "").all():
            rows = rows.assign(split=rows[column], **{column: ""})
    if (rows["split"] == "").all():
        return rows
    parts = rows["split"].map(part_named)
    if parts.isna().any():
        odd = rows[parts.isna()].iloc[0]
        raise VoxError(
            f'{odd["origin"]}: "split" is "{odd["split"]}", not train, dev or test. For folds, name it "fold".'
        )
    return rows.assign(split=parts.astype(object))
