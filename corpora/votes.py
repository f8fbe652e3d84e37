"""Several annotators' rows for one clip, joined by vote."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from ..support.errors import fault, notice
from ..support.spelling import key


def vote(rows: pd.DataFrame, choice: pd.Series, layers: Sequence[str]) -> tuple[pd.DataFrame, dict[str, Any] | None]:
    """One row for each clip, and how well its annotators agree. `choice` is each row's class, or "" for no vote.

    A clip whose classes tie is left out. The columns in `layers` are voted on too, and a tie leaves them empty.
    """
    clip = rows.groupby(["path", "start", "end"], dropna=False, sort=False).ngroup()
    several = clip.duplicated(keep=False)
    if not several.any():
        return rows, None
    counts = _count(clip[several], choice[several])
    winner = clip.map(_winners(counts)).where(clip.isin(counts.index), "")
    backers = rows[several & (choice == winner)]
    # The row that stands for the clip has the commonest of the winning class's labels.
    support = backers.groupby([clip, backers["label"].map(key)])["path"].transform("size")
    joined = backers.loc[support.groupby(clip).idxmax()]
    for name in layers:
        stated = _count(clip[several], rows[name][several].map(key))
        joined[name] = clip[joined.index].map(_winners(stated)).astype(object).fillna("")
    agreement = {"clips": clip[several].nunique(), "ties": clip[winner.isna()].nunique(), **_agreement(counts)}
    (partial(fault, "tied votes") if agreement["ties"] else notice)(describe_agreement(agreement))
    return pd.concat([rows[~several], joined]).sort_index(), agreement


def _count(clip: pd.Series, choice: pd.Series) -> pd.DataFrame:
    """(clips, choices)."""
    return choice[choice != ""].groupby(clip).value_counts().unstack(fill_value=0)


def _winners(counts: pd.DataFrame) -> pd.Series:
    if counts.empty:
        return pd.Series(dtype=object)
    return counts.idxmax(axis=1)[counts.eq(counts.max(axis=1), axis=0).sum(axis=1) == 1]


def _agreement(counts: pd.DataFrame) -> dict[str, float | None]:
    """The share of pairs of votes that agree, and Krippendorff's alpha for names."""
    counts = counts[counts.sum(axis=1) > 1]
    votes, totals = counts.sum(axis=1), counts.sum()
    if not len(counts):
        return {"agreement": None, "alpha": None}
    observed = ((counts * (counts - 1)).sum(axis=1) / (votes - 1)).sum() / votes.sum()
    by_chance = (totals * (totals - 1)).sum() / (votes.sum() * (votes.sum() - 1))
    return {"agreement": observed, "alpha": (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None}


def describe_agreement(found: dict[str, Any]) -> str:
    words = f"{found['clips']} clips have several rows, which are joined by vote; {found['ties']} ties are left out."
    if found["agreement"] is not None:
        words += f" Agreement between annotators is {found['agreement']:.0%}"
        words += "." if found["alpha"] is None else f" (Krippendorff's alpha {found['alpha']:.2f})."
    return words
