"""Figures of an alarm: what each threshold finds and costs, and recordings with their true labels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..experiments.run import Run
from ..support.text import clock, printable
from .figures import COLOURS, finish, new_axes
from .tables import Record, name_of

MOST_RECORDINGS = 6
MOST_POINTS = 1200
LABELLED: dict[str, Any] = {"color": COLOURS[2], "alpha": 0.3, "linewidth": 0}
_MARKERS: dict[str, Any] = {
    "false alarm": {"marker": "v", "color": COLOURS[1]},
    "miss": {"marker": "x", "color": COLOURS[3]},
}


def curve(results: Sequence[Record]) -> dict[str, Figure]:
    events = [
        (f"{name_of(result)}: {label}", own)
        for result in results
        for label, own in result.get("events", {}).items()
        if "curve" in own
    ]
    if not events:
        return {}
    axes, colours = new_axes("false alarms an hour", "episodes found, %", width=6), []
    for _, own in events:
        # A lower threshold can merge false alarms, which would draw the curve back on itself.
        rates = np.maximum.accumulate([point["false_alarms_per_hour"] for point in own["curve"]])
        (line,) = axes.plot(rates, [100 * point["found"] / own["episodes"] for point in own["curve"]])
        low, high = 100 * np.transpose([point["found_interval"] for point in own["curve"]])
        axes.fill_between(rates, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        colours.append(line.get_color())
    for (_, own), colour in zip(events, colours, strict=True):
        found = 100 * own["found"] / own["episodes"]
        axes.hlines(found, *own["rate_interval"], color=colour, linewidth=1)
        axes.scatter(own["false_alarms_per_hour"], found, 70, "white", edgecolors=colour, zorder=3, clip_on=False)
    smallest = 10 ** np.floor(np.log10(1 / max(own["other_hours"] for _, own in events)))
    axes.set_xscale("symlog", linthresh=smallest, linscale=0.4)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(0, None), ylim=(0, 102))
    return {"alarm-curve": finish(axes, [name for name, _ in events])}


def timelines(run: Run, result: Record) -> dict[str, Figure]:
    if not any("errors" in own for own in result.get("events", {}).values()):
        return {}
    errors = [error for own in result["events"].values() for error in own["errors"]]
    scores, rows = (
        own[(own["model"] == result["model"]) & (own["features"] == result["features"])]
        for own in (run.scores("timeline"), run.scores())
    )
    counts = Counter(error["path"] for error in errors)
    paths = sorted(scores["path"].unique(), key=lambda path: -counts[path])[:MOST_RECORDINGS]
    figure = Figure((11, height := 0.4 + 1.15 * len(paths)))
    layout = {"left": 0.05, "right": 0.98, "top": 1 - 0.5 / height, "bottom": 0.3 / height, "hspace": 0.85}
    for axes, path in zip(figure.subplots(len(paths), squeeze=False, gridspec_kw=layout)[:, 0], paths, strict=True):
        own, last_s = scores[scores["path"] == path], scores["end"][scores["path"] == path].max()
        points = own.assign(time=(own["start"] + own["end"]) / 2, score=own.filter(regex="^p_").sum(axis=1))
        peaks = points.groupby(np.arange(len(own)) // (len(own) // MOST_POINTS + 1))[["time", "score"]].max()
        axes.plot(peaks["time"], peaks["score"], linewidth=0.8)
        episodes = rows[(rows["path"] == path) & rows["label"].isin(list(result["events"]))]
        start, end = episodes["start"].fillna(0), episodes["end"].fillna(last_s)
        axes.broken_barh(list(zip(start, end - start, strict=True)), (0, 1), **LABELLED)
        for what, style in _MARKERS.items():
            times = [(e["start"] + e["end"]) / 2 for e in errors if (e["path"], e["what"]) == (path, what)]
            axes.plot(times, [1.12] * len(times), linewidth=0, markersize=5, **style)
        axes.set(xlim=(0, last_s), ylim=(0, 1.25), yticks=[0, 1])
        axes.set_title(printable(PurePath(path).name)[-70:], loc="left", fontsize=9, pad=2)
        axes.xaxis.set_major_formatter(lambda time_s, _: clock(time_s).removesuffix(".0"))
    keys = [
        Line2D([], [], color=COLOURS[0]),
        Patch(**LABELLED),
        *(Line2D([], [], lw=0, **m) for m in _MARKERS.values()),
    ]
    figure.legend(keys, ["score", "labelled episode", *_MARKERS], loc="upper right", ncols=4)
    return {"timelines": figure}
