"""From out-of-fold window scores to one model's results and predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..audio.windows import CLEAN, TIMELINE, Windows, pool
from ..configs.task import Task
from ..corpora.folds import MIN_UNITS
from ..corpora.labels import picked
from ..corpora.people import display_names, unit_name
from ..corpora.roles import BACKGROUND, TRAIN_ONLY
from ..edge.rules import Rule
from ..hierarchy.tree import CLASS_LAYER
from ..support.errors import listed
from ..support.spelling import key
from . import intervals, metrics
from .curve import list_errors, trade_off
from .episodes import score_events, timelines, window_scores


@dataclass
class Scores:
    """Out-of-fold probabilities, a row per window of the matching test. NaN where a row is never tested."""

    names: dict[str, list[str]]
    """The columns of each layer, "class" last."""
    tests: dict[str, NDArray]
    layers: dict[str, NDArray]
    """On clean windows."""
    told: dict[str, NDArray] = field(default_factory=dict)
    """Class probabilities when the true labels of this layer and those above it are given."""
    guided: dict[str, NDArray] = field(default_factory=dict)
    """A layer's own probabilities when the true labels above it are given."""
    timeline_layers: dict[str, NDArray] = field(default_factory=dict)


@dataclass
class Result:
    summary: dict[str, Any]
    """As stored in run.json."""
    predictions: pd.DataFrame
    windows: pd.DataFrame
    timeline: pd.DataFrame | None
    draws: dict[str, NDArray]
    units: int
    """How many the rarest class comes from."""
    reasons: list[str]
    """Why some figures are not given."""


def pool_rows(row: NDArray, p: NDArray, wanted: pd.Index, how: str) -> NDArray:
    members = pd.Series(row).groupby(row).indices
    return np.array([pool(p[members[label]], how) for label in wanted]).reshape(len(wanted), p.shape[1])


def assess(
    entry: Mapping[str, str],
    rows: pd.DataFrame,
    layers: pd.DataFrame,
    tests: Mapping[str, Windows],
    scores: Scores,
    task: Task,
    *,
    seed: int,
    outline: Sequence[Mapping[str, Any]] = (),
) -> Result:
    """Background rows are reported apart, so that easy negatives do not flatter the scores."""
    classes, clean, how = scores.names[CLASS_LAYER], tests[CLEAN], task.window.pool
    tested = rows[rows["fold"] != TRAIN_ONLY]
    pooled = pool_rows(clean.row, scores.tests[CLEAN], tested.index, how)
    background = (tested["role"] == BACKGROUND).to_numpy()
    counted = ~background & (tested["class"] != "").to_numpy()
    scored, p = tested[counted], pooled[counted]
    truth = pd.Index(classes).get_indexer(scored["class"])
    in_scored = np.isin(clean.row, scored.index)
    draws = intervals.resample(truth, p, scored["unit"].to_numpy(), seed=seed)
    units, unlearnt = scored.groupby("class")["unit"].nunique(), _unlearnt(rows["class"], rows["fold"])
    reasons = _cautions(units, unlearnt, unit=unit_name(scored))

    def under(test: str, by_window: NDArray) -> NDArray:
        return pool_rows(tests[test].row, by_window, scored.index, how)

    window_truth = pd.Index(classes).get_indexer(rows["class"][clean.row[in_scored]])
    summary: dict[str, Any] = dict(entry) | {
        "clips": metrics.measure(truth, p, classes),
        "windows": metrics.measure(window_truth, scores.tests[CLEAN][in_scored], classes),
        "by_gender": _by(scored["gender"].map(key), truth, p),
        "by_speaker": _by(display_names(scored), truth, p),
        "conditions": {
            test: metrics.brief(truth, under(test, scores.tests[test]))
            for test in tests
            if test not in (CLEAN, TIMELINE)
        },
        "layers": {},
    }
    if unlearnt:
        _withhold_auc(summary)
    summary["intervals"] = {
        name: intervals.interval(values, units.min(), summary["clips"][name]) for name, values in draws.items()
    }
    for name, own in scores.layers.items():
        codes = pd.Index(scores.names[name]).get_indexer(layers[name][scored.index])
        if lonely := _unlearnt(layers[name], rows["fold"]):
            reasons.append(f"The {name} layer is not scored: {listed(lonely)} is in one fold only.")
        elif (few := rows["unit"].groupby(layers[name]).nunique()).min() < MIN_UNITS and tested["fold"].nunique() > 1:
            # With one of two speakers held out, a branch is learnt as one person's voice.
            reasons.append(
                f"The {name} layer is not scored: {few.idxmin()} has too few {unit_name(scored)}s ({few.min()})."
            )
        elif (known := codes >= 0).any():
            summary["layers"][name] = metrics.brief(codes[known], under(CLEAN, own)[known])
    if scores.told:
        told = {name: under(CLEAN, own) for name, own in scores.told.items()}
        summary["layers"][CLASS_LAYER] = metrics.brief(truth, list(told.values())[-1])
        if unlearnt:
            summary["layers"][CLASS_LAYER]["auc"] = None
        summary["errors_by_layer"] = _blame(truth, p, told)
    if scores.guided:
        labels = layers.loc[scored.index].assign(**{CLASS_LAYER: scored["class"]})
        guided = {
            name: pd.DataFrame(under(CLEAN, own), scored.index, scores.names[name])
            for name, own in scores.guided.items()
        }
        summary["tree"] = [
            {
                **node,
                "uar": _node_uar(node, labels, guided[node["layer"]]) if node["layer"] in summary["layers"] else None,
            }
            for node in outline
        ]
    timeline = None
    if TIMELINE in tests:
        by_layer = scores.timeline_layers | {CLASS_LAYER: scores.tests[TIMELINE]}
        timeline = window_scores(rows, tests[TIMELINE], by_layer, scores.names, task)
        timeline = timeline.assign(**entry)
        if events := _alarms(scored, timeline, classes, task, seed):
            summary["events"] = events
    if background.any():
        flagged = np.array(classes)[pooled[background].argmax(axis=1)] != task.ordinary
        events = {} if timeline is None else _alarms(tested[background], timeline, classes, task, seed)
        summary["background"] = {"count": len(flagged), "flagged": flagged.mean(), "events": events}
    heard = np.isin(clean.row, tested.index)
    windows = rows.loc[clean.row[heard]].assign(start=clean.start[heard], end=clean.end[heard])
    window_table = _table(entry, windows, scores.tests[CLEAN][heard], classes).assign(row=windows.index)
    predictions = _table(entry, tested, pooled, classes).assign(path=tested["path"].to_numpy(), counted=counted)
    return Result(
        summary, predictions, window_table.assign(counted=in_scored[heard]), timeline, draws, units.min(), reasons
    )


def _cautions(units: pd.Series, unlearnt: Sequence[str], *, unit: str) -> list[str]:
    """Why intervals or the AUC are not given. `units` counts the speakers, or other units, of each class."""
    reasons = []
    if units.min() < MIN_UNITS:
        reasons.append(
            f'No intervals or verdicts are given for clips: "{units.idxmin()}" comes from {units.min()} '
            f"{unit}{'s' if units.min() > 1 else ''}, and it takes {MIN_UNITS}."
        )
    if unlearnt:
        reasons.append(
            f"No AUC is given, and UAR is a floor: {listed(unlearnt)} is in one fold only, "
            "so the model that is tested on it never learnt it."
        )
    return reasons


def _withhold_auc(summary: Mapping[str, Any]) -> None:
    parts = [own for name in ("by_gender", "by_speaker", "conditions") for own in summary[name].values()]
    for own in (summary["clips"], summary["windows"], *parts):
        own["auc"] = None


def _unlearnt(labels: pd.Series, folds: pd.Series) -> list[str]:
    """The labels that are tested in a fold whose training rows lack them."""
    if folds.nunique() < 2:
        return []
    known = labels.notna() & (labels != "")
    places = folds[known].groupby(labels[known]).agg(set)
    return [str(label) for label, own in places.items() if len(own) == 1 and own != {TRAIN_ONLY}]


def _alarms(
    rows: pd.DataFrame, timeline: pd.DataFrame, classes: Sequence[str], task: Task, seed: int
) -> dict[str, Any]:
    """Each event class's scores on those of the rows that have a timeline."""
    rule = Rule.of(task.events.model_dump())
    alarms, rows = {}, rows[~picked(rows)]
    for label in classes:
        if label != task.ordinary and (heard := timelines(rows, timeline, label, rule)):
            own = alarms[label] = score_events(heard, rule, seed=seed) | {"errors": list_errors(heard, rule)}
            if own["episodes"] and own["false_alarms_per_hour"] is not None:
                own |= trade_off(heard, rule, seed=seed)
    return alarms


def _table(entry: Mapping[str, str], rows: pd.DataFrame, p: NDArray, classes: Sequence[str]) -> pd.DataFrame:
    table = rows[["file", "start", "end", "speaker", "fold"]].assign(**entry, label=rows["class"])
    table = table.assign(predicted=np.array(classes)[p.argmax(axis=1)]).reset_index(drop=True)
    return pd.concat([table, pd.DataFrame(p, columns=[f"p_{name}" for name in classes])], axis=1)


def _by(column: pd.Series, truth: NDArray, p: NDArray) -> dict[str, Any]:
    members = column.groupby(column.to_numpy()).indices
    return {str(name): metrics.brief(truth[own], p[own]) for name, own in members.items() if name}


def _node_uar(node: Mapping[str, Any], labels: pd.DataFrame, p: pd.DataFrame) -> float | None:
    """On the clips that truly belong under the node."""
    truth = pd.Index(node["branches"]).get_indexer(labels[node["layer"]])
    own = (truth >= 0) & (labels[list(node["path"])] == list(node["path"].values())).all(axis=1).to_numpy()
    return float(metrics.uar(metrics.confusion(truth[own], p[node["branches"]].to_numpy()[own]))) if own.any() else None


def _blame(truth: NDArray, p: NDArray, told: Mapping[str, NDArray]) -> dict[str, int]:
    """An error belongs to the first layer whose true label, with those above it, would have mended it."""
    wrong, blamed = p.argmax(axis=1) != truth, {}
    for layer, better in told.items():
        mended = wrong & (better.argmax(axis=1) == truth)
        blamed[layer], wrong = int(mended.sum()), wrong & ~mended
    return blamed | {CLASS_LAYER: int(wrong.sum())}
