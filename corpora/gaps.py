"""The time in a recording that no label covers."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .roles import GAP, SHORTEST_GAP_S

_OF_THE_RECORDING = ["file", "corpus", "folder", "speaker", "group", "fold", "split"]


def with_gaps(rows: pd.DataFrame, paths: Iterable[str]) -> pd.DataFrame:
    """The rows, with one for each such stretch of these recordings in place of any that they had."""
    if not (wanted := set(paths)):
        return rows
    gaps, starts, ends = [], rows["start"].fillna(0).to_numpy(), rows["end"].fillna(np.inf).to_numpy()
    is_gap = (rows["role"] == GAP).to_numpy()
    shared = rows[_OF_THE_RECORDING].where(rows[_OF_THE_RECORDING] != "").groupby(rows["path"])
    facts = shared.first().where(shared.nunique() == 1).assign(file=shared["file"].first()).to_dict("index")
    for path, members in rows.groupby("path").indices.items():
        labelled, reached = members[~is_gap[members]], 0.0
        for start, end in [*sorted(zip(starts[labelled], ends[labelled], strict=True)), (np.inf, np.inf)]:
            if path in wanted and start >= reached + SHORTEST_GAP_S and reached < np.inf:
                span = {"start": reached, "end": start if start < np.inf else np.nan}
                gaps.append(facts[path] | span | {"role": GAP, "path": path, "origin": path})
            reached = max(reached, end)
    text = rows.select_dtypes(exclude="number").columns
    joined = pd.concat([rows[~is_gap], pd.DataFrame(gaps)], ignore_index=True)
    joined[text] = joined[text].astype(object).fillna("")
    order = np.lexsort([joined["start"].fillna(0), pd.Index(rows["path"].unique()).get_indexer(joined["path"])])
    return joined.iloc[order].reset_index(drop=True)
