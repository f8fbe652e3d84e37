"""The last check before a model is written: that its alarm can go off at all."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.windows import Windows
from ..edge.detector import event_labels, rule_of
from ..edge.events import track
from ..edge.model import Metadata, Model
from ..edge.rules import evidence
from ..support.errors import VoxError, notice
from .joining import without_front_end

ALMOST_NONE = 0.1


def raised(info: Metadata, classes: pd.Series, windows: Windows, estimator: Any) -> pd.DataFrame:
    """By event class: how many of its rows raise an event when each is heard alone (`sum`), of how many (`size`)."""
    members, rule = pd.Series(windows.row).groupby(windows.row).indices, rule_of(info)
    p = estimator.predict_layers(windows.values) if info.layers else {"class": estimator.predict_proba(windows.values)}
    shares = {
        label: evidence(rule, p["class"][:, info.classes.index(label)], p, info.layers) for label in event_labels(info)
    }
    wanted = classes[classes.isin(event_labels(info)) & classes.index.isin(list(members))]

    def raises(row: int, label: str) -> bool:
        own = members[row]
        times = np.column_stack([windows.start[own], windows.end[own]]) - windows.start[own[0]]
        times = np.nan_to_num(times)  # features from columns have none
        return bool(track(np.column_stack([times, shares[label][own]]).tolist(), label, rule))

    return pd.Series([raises(*pair) for pair in wanted.items()]).groupby(wanted.to_numpy()).agg(["sum", "size"])


def check_alive(info: Metadata, counts: pd.DataFrame, *, audio: str, advice: str) -> None:
    """`counts` is from `raised`, on the `audio` that is named. A task with no ordinary class is no alarm."""
    if not info.ordinary:
        return
    found, total = counts["sum"].sum(), counts["size"].sum()
    if found < ALMOST_NONE * total:
        raise VoxError(
            f"at the threshold of {info.threshold:g} the model raises {found} of {audio.format(total)}, "
            f"so its alarm would stay silent. Nothing was written. {advice}"
        )
    for label in counts.index[counts["sum"] < ALMOST_NONE * counts["size"]]:
        notice(f'the class "{label}" almost never reaches the threshold of {info.threshold:g}.')


def check_training(info: Metadata, classes: pd.Series, windows: Windows, estimator: Any, *, advice: str = "") -> None:
    advice = advice or "Check the labels with inspect, see with compare what can be learnt, or lower events.threshold."
    check_alive(info, raised(info, classes, windows, estimator), audio="its own {} training episodes", advice=advice)


def check_remembered(model: Model, remembered: NDArray, *, advice: str) -> None:
    """For a file without its run. Its landmarks that it takes for events stand in for its training episodes."""
    info, classifier, rule = model.info, without_front_end(model), rule_of(model.info)
    p, counts = classifier.split(classifier.run(remembered)), {}
    for label in event_labels(info):
        own = p["class"][:, info.classes.index(label)]
        reached = (evidence(rule, own, p, info.layers) >= [rule.threshold_of(kind) for kind in rule.ways]).any(axis=1)
        counts[label] = {"sum": reached.sum(), "size": max((own > 0.5).sum(), 1)}
    check_alive(info, pd.DataFrame(counts).T, audio="the {} events that its file remembers", advice=advice)
