"""A run's results as tables of text, and those tables for a terminal, Markdown and LaTeX."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from ..scoring.curve import ENOUGH_ALARMS, MOST_ERRORS, RATES
from ..support.text import clock, printable

Record = Mapping[str, Any]
_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {c: f"\\char{ord(c)}{{}}" for c in "\\~^"} | {c: f"${c}$" for c in "<>|"}
_LATEX |= {"[": "{[}", "]": "{]}"}
FEW_MODELS = 3
_ALARM_HEADER = ("false alarms", "an hour", "time in alarm, %")


class Table(NamedTuple):
    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def plain(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)] for row in lines]
        return "\n".join([self.title, *("  " + "  ".join(row).rstrip() for row in aligned)])

    def markdown(self, caveats: Sequence[str]) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_<>\[\]|&!#])", r"\\\1", printable(text))

        lines = ["| " + " | ".join(map(escape, row)) + " |" for row in (self.header, *self.rows)]
        lines.insert(1, "|---" + "|--:" * (len(self.header) - 1) + "|")
        return "\n".join([f"**{escape(self.title)}**", "", *lines, "", " ".join(map(escape, caveats)), ""])

    def latex(self, caveats: Sequence[str]) -> str:
        def escape(text: str) -> str:
            return "".join(_LATEX.get(character, character) for character in printable(text))

        header, *rows = [" & ".join(map(escape, row)) + r" \\" for row in (self.header, *self.rows)]
        caption = escape(" ".join([self.title + ".", *caveats]))
        lines = [r"\begin{table}", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"]
        return "\n".join([*lines, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def size(count: float) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def with_interval(value: float | None, bounds: Sequence[float] | None, spell: Callable[[Any], str]) -> str:
    return spell(value) + (f" ({spell(bounds[0])} to {spell(bounds[1])})" if bounds else "")


def name_of(result: Record) -> str:
    return result["model"] if ":" in result["model"] else f"{result['model']}/{result['features']}"


def model_table(results: Sequence[Record], names: Sequence[str], *, level: str = "clips") -> Table:
    rows = []
    for name, result in zip(names, results, strict=True):
        own, bounds = result[level], result["intervals"] if level == "clips" else {}
        uar = with_interval(own["uar"], bounds.get("uar"), percent)
        auc = with_interval(own["auc"], bounds.get("auc"), decimal)
        shares = [percent(own[metric]) for metric in ("accuracy", "precision", "recall", "f1")]
        rows.append([name, uar, auc, *shares, decimal(own["log_loss"]), percent(own["calibration_error"])])
    title = level.capitalize()
    if level == "clips":
        timed = any(result.get("events") for result in results)
        title = "Labelled stretches, each as one clip however long" if timed else title
        if any(result["intervals"]["uar"] for result in results):
            title += ", with 95% intervals"
    return Table(
        level,
        title,
        ["model", "UAR", "ROC AUC", "accuracy", "precision", "recall", "F1", "log loss", "calib. error"],
        rows,
    )


def _by_key(results: Sequence[Record], name: str, title: str, corner: str, cell: Callable[[Any], str]) -> Table:
    """The keys of each result's `name` against the models that have any. The fewer of the two are the columns."""
    having = [result for result in results if result.get(name)]
    keys = list(dict.fromkeys(key for result in having for key in result[name]))
    rows = [[key, *(cell(result[name][key]) if key in result[name] else "-" for result in having)] for key in keys]
    header = [corner, *map(name_of, having)]
    if len(having) > max(len(keys), FEW_MODELS):
        header, *rows = map(list, zip(["model", *header[1:]], *rows, strict=True))
    return Table(name.replace("_", "-"), title, header, rows)


def _brief(scores: Record) -> str:
    return f"{percent(scores['uar'])} / {decimal(scores['auc'])}"


def confusion_table(result: Record, classes: Sequence[str]) -> Table:
    """By window where labels are timed, since a labelled stretch may last a second or an hour."""
    level = "windows" if result.get("events") else "clips"
    rows = [[name, *map(str, counts)] for name, counts in zip(classes, result[level]["confusion"], strict=True)]
    return Table("confusion", f"Confusion of {name_of(result)}, in {level}", ["true \\ predicted", *classes], rows)


def rate(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}" if value < 1 else f"{value:.1f}"


def _episode_cells(own: Record) -> list[str]:
    share = own["found"] / own["episodes"] if own["episodes"] else None
    return [
        f"{own['found']} of {own['episodes']}",
        with_interval(share, own.get("found_interval"), percent),
        str(own["found_within_4_s"]),
        "-" if own["median_delay_s"] is None else f"{own['median_delay_s']:.1f} s",
    ]


def _alarm_cells(own: Record) -> list[str]:
    if not own:
        return ["-"] * len(_ALARM_HEADER)
    return [
        f"{own['false_alarms']} in {own['other_hours']:.2f} h",
        with_interval(own["false_alarms_per_hour"], own.get("rate_interval"), rate),
        percent(own.get("share_in_alarm")),
    ]


def _rate_cells(own: Record) -> list[str]:
    points = {point["rate"]: point for point in own["at_rates"]}

    def cell(per_hour: float) -> str:
        if per_hour not in points:
            return f"needs {ENOUGH_ALARMS / per_hour:g} h"
        if (point := points[per_hour])["threshold"] is None:
            return "out of reach"
        share = with_interval(point["found"] / own["episodes"], point["found_interval"], percent)
        return f"{share} at {point['threshold']:g}"

    return [cell(per_hour) for per_hour in RATES]


def error_table(result: Record) -> Table:
    rows = [
        [PurePath(error["path"]).name, label, error["what"], clock(error["start"]), clock(error["end"])]
        for label, own in result.get("events", {}).items()
        for error in own.get("errors", ())
    ]
    title = f"False alarms and misses of {name_of(result)}, up to {MOST_ERRORS} of each"
    return Table("alarm-errors", title, ["recording", "class", "error", "start", "end"], rows)


def _difference_tables(pairs: Sequence[Record]) -> list[Table]:
    def table(name: str, title: str, own: Sequence[Record], *, remark: str) -> Table:
        rows = [
            [
                f"{name_of(pair['first'])} against {name_of(pair['second'])}",
                with_interval(pair["uar"]["difference"], pair["uar"]["interval"], lambda value: f"{100 * value:+.1f}"),
                pair["uar"]["verdict"] if pair["uar"]["interval"] else "-",
                with_interval(auc["difference"], auc["interval"], "{:+.3f}".format)
                if (auc := pair.get("auc"))
                else "-",
            ]
            for pair in own
        ]
        if any(pair["uar"]["interval"] for pair in own):
            title += f", with 95% intervals{remark}"
        return Table(name, title, ["pair", "UAR", "verdict", "ROC AUC"], rows)

    # Runs of format 1 have no correction, and all their pairs are main ones.
    main = [pair for pair in pairs if pair.get("corrected_for", 1)]
    others = [pair for pair in pairs if not pair.get("corrected_for", 1)]
    count = main[0].get("corrected_for", 1) if main else 0
    corrected = f" corrected for {count} comparisons" if count > 1 else ""
    return [
        table("differences", "Paired differences", main, remark=corrected),
        table("other-differences", "The other pairs", others, remark=" that are not corrected for their number"),
    ]


def _across_tables(results: Sequence[Record]) -> list[Table]:
    corpora = list(dict.fromkeys(cell["tested_on"] for result in results for cell in result["across"]))
    rows: dict[str, list[list[str]]] = {"within": [], "one": [], "others": []}
    for result in results:
        uar = {(cell["trained_on"], cell["tested_on"]): cell["uar"] for cell in result["across"]}
        scores = {
            "within": [uar[own, own] for own in corpora],
            "one": [_mean([uar[other, own] for other in corpora if other != own]) for own in corpora],
            "others": [uar[None, own] for own in corpora],
        }
        for name, values in scores.items():
            rows[name].append([name_of(result), *map(percent, [*values, _mean(values)])])
    titles = {
        "within": "UAR within each corpus, on unseen speakers",
        "one": "Mean UAR when trained on one other corpus",
        "others": "UAR when trained on all the other corpora",
    }
    return [Table(f"across-{name}", title, ["model", *corpora, "mean"], rows[name]) for name, title in titles.items()]


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _cost_table(results: Sequence[Record]) -> Table:
    costs = [
        [
            name_of(result),
            cost["input"] or "vector",
            f"{cost['training_s']:.2f} s" if "training_s" in cost else "-",
            size(cost["bytes"]),
            f"{cost['latency_ms']:.2f} ms",
        ]
        for result in results
        if (cost := result.get("cost"))
    ]
    header = ["model", "input", "training a fold", "file", "latency"]
    return Table("cost", "Cost: one thread, waveform to verdict", header, costs)


def _event_tables(results: Sequence[Record]) -> list[Table]:
    events = [
        [f"{name_of(result)}: {label}", *_episode_cells(own), *_alarm_cells(own)]
        for result in results
        for label, own in result.get("events", {}).items()
    ]
    background = [
        [f"{name_of(result)}: {label}", *_alarm_cells(own), f"{percent(heard['flagged'])} of {heard['count']}"]
        for result in results
        if (heard := result.get("background"))
        for label, own in (heard.get("events") or {"any event": {}}).items()
    ]
    at_rates = [
        [f"{name_of(result)}: {label}", *_rate_cells(own)]
        for result in results
        for label, own in result.get("events", {}).items()
        if "at_rates" in own
    ]
    has_intervals = any(" to " in cell for row in events for cell in row[1:])
    return [
        Table(
            "events",
            "Events, with 95% intervals" if has_intervals else "Events",
            ["model", "episodes", "found, %", "within 4 s", "median delay", *_ALARM_HEADER],
            events,
        ),
        Table(
            "at-rates",
            "Episodes found, %, and the threshold that it takes, as chosen on this same audio",
            ["false alarms an hour", *(f"{per_hour:g}" for per_hour in RATES)],
            at_rates,
        ),
        Table("background", "Held-out background", ["model", *_ALARM_HEADER, "files flagged, %"], background),
    ]


def run_tables(record: Record) -> dict[str, Table]:
    """Every table that the run has rows for, by name."""
    results = record["results"]
    noisy = [
        result | {"conditions": {"clean": result["clips"]} | result["conditions"]}
        for result in results
        if result["conditions"]
    ]
    windowed = [result for result in results if result["windows"]["count"] != result["clips"]["count"]]
    tables = [
        model_table(results, [name_of(result) for result in results]),
        model_table(windowed, [name_of(result) for result in windowed], level="windows"),
        *_difference_tables(record["pairs"]),
        *_across_tables([result for result in results if "across" in result]),
        _cost_table(results),
        _by_key(
            results, "layers", "Each layer's UAR / AUC; the class layer is told the true branches", "layer", _brief
        ),
        _by_key(results, "errors_by_layer", "Errors, by the layer that they came from", "layer", str),
        _by_key(noisy, "conditions", "Robustness: UAR / AUC", "condition", _brief),
        *_event_tables(results),
        _by_key(results, "by_gender", "By gender: UAR / AUC", "gender", _brief),
        _by_key(results, "by_speaker", "By speaker: UAR", "speaker", lambda own: percent(own["uar"])),
    ]
    return {table.name: table for table in tables if table.rows}
