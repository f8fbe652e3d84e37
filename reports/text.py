"""Results in words, for the terminal and for the top of a report."""

from ..experiments.run import caveats
from ..support.errors import listed
from ..support.text import printable
from .tables import Record, Table, confusion_table, decimal, name_of, percent, rate, run_tables, size, with_interval

_PRINTED = ("events", "at-rates", "background", "clips", "windows", "differences", "layers", "conditions", "cost")
_PRINTED_ACROSS = ("across-within", "across-one", "across-others")


def ranked(record: Record) -> list[Record]:
    """Best first: by misses plus false alarms where labels are timed, then by UAR."""

    def errors(result: Record) -> tuple[int, float]:
        events = result.get("events", {}).values()
        return sum(own["episodes"] - own["found"] + own["false_alarms"] for own in events), -result["clips"]["uar"]

    return sorted(record["results"], key=errors)


def _alarm_in_words(label: str, own: Record) -> str:
    words = f"{own['found']} of {own['episodes']} {label} episodes found"
    if bounds := own.get("found_interval"):
        words += f" ({percent(bounds[0])}% to {percent(bounds[1])}%)"
    if own["false_alarms_per_hour"] is None:
        return f"{words}; false alarms are unknown, as no ordinary time is labelled"
    words += f", at {with_interval(own['false_alarms_per_hour'], own.get('rate_interval'), rate)} false alarms an hour"
    words += f": {own['false_alarms']} in {own['other_hours']:.2f} hours"
    if own.get("share_in_alarm") is not None:
        words += f", with {percent(own['share_in_alarm'])}% of ordinary time in alarm (threshold {own['threshold']:g})"
    return words


def _alarm_lines(best: Record, others: list[Record]) -> list[str]:
    opening = "The fewest misses and false alarms are from " if others else "The model is "
    found = "; ".join(_alarm_in_words(label, own) for label, own in best["events"].items())
    return [f"{opening}{name_of(best)}: {found}."]


def _clip_lines(best: Record, others: list[Record], pairs: list[Record]) -> list[str]:
    clips = best["clips"]
    lines = [
        f"{'The highest score is from ' if others else 'The model is '}{name_of(best)}: "
        f"UAR {with_interval(clips['uar'], best['intervals']['uar'], percent)} on {clips['count']} clips, "
        f"where chance is {percent(1 / max(len(clips['per_class']), 2))}."
    ]
    if others:
        both = {name_of(best), name_of(others[0])}
        pair = next(pair["uar"] for pair in pairs if {name_of(pair["first"]), name_of(pair["second"])} == both)
        verdict = "no clear difference" if pair["verdict"] == "no clear difference" else "a clear difference"
        lines.append(f"It leads {name_of(others[0])} by {percent(abs(pair['difference']))} points: {verdict}.")
    return lines


def _adaptation_lines(record: Record) -> list[str]:
    change, lines = record["adaptation"], []
    for when, result in zip(("Before", "After"), record["results"][::-1], strict=True):
        lines += [f"{when}: {_alarm_in_words(label, own)}." for label, own in result.get("events", {}).items()]
    advice = {
        "too little to judge": "That is too little to judge by; label more.",
        "no clear difference": "That is no clear difference; more labels would tell.",
        "better": "The adapted model is better.",
        "worse": "The original is better: keep it, and check the labels.",
    }[change["verdict"]]
    if change["after"] > change["before"] and change["verdict"] != "worse":
        advice += " So far the original is better."
    return [
        f"On held-out audio, {change['counted']} went from {change['before']} to {change['after']}. {advice}",
        *lines,
    ]


def answer(record: Record) -> list[str]:
    """Which model is best, whether the difference is real, and what it costs."""
    if search := record.get("search"):
        return [
            f"{search['trials']} trials of {name_of(search)}; the best settings are in task.toml.",
            f"No score is shown: {record['withheld']}",
        ]
    if record["withheld"]:
        return [f"The model was trained, but its estimate is withheld: {record['withheld']}"]
    best, *others = ranked(record)
    if "adaptation" in record:
        best, lines = record["results"][0], _adaptation_lines(record)
    else:
        lines = _alarm_lines(best, others) if best.get("events") else _clip_lines(best, others, record["pairs"])
    if cost := best.get("cost"):
        form = f" (input: {cost['input']})" if cost["input"] else ""
        lines.append(
            f"Its file is {size(cost['bytes'])}, "
            f"and takes {cost['latency_ms']:.1f} ms for {cost['window_s']:g} s of audio{form}."
        )
    return lines


def summarise(record: Record) -> str:
    tables = run_tables(record)
    shown = [tables[name] for name in (*_PRINTED, *_PRINTED_ACROSS) if name in tables]
    if record["results"]:
        shown.append(confusion_table(ranked(record)[0], record["classes"]))
    skipped = [f"{len(record['skipped'])} recordings or segments were skipped."] if record["skipped"] else []
    words = "\n".join(map(printable, [*answer(record), *caveats(record), *skipped]))
    return "\n\n".join([*(table.plain() for table in shown), words])


def summarise_export(done: Record) -> str:
    score, point = done["cross_validated"], done["operating_point"]
    takes = f"{done['input']} and a state, and gives the alarm" if done["stream"] else done["input"]
    lines = {
        "file": f"{done['file']}, {size(done['bytes'])}, takes {takes}",
        "latency": f"{done['latency_ms']:.2f} ms from {done['window_s']:g} s of audio to a verdict, one thread",
        "memory": f"{size(done['memory_bytes'])} at peak, Python and onnxruntime included"
        if done["memory_bytes"]
        else "not measured",
        **({} if done["parity"] is None else {"parity": f"within {done['parity']:.1g} of the Python estimator"}),
        **{label: "cross-validated: " + _alarm_in_words(label, own) for label, own in done["events"].items()},
        "score": f"cross-validated UAR {percent(score['uar'])}, AUC {decimal(score['auc'])}"
        if score
        else f"withheld: {done['withheld']}",
        "threshold": f"{done['threshold']:g}",
    }
    if point:
        lines["threshold"] += f", which gave {point['false_alarms']} false alarms in {point['hours']:.2f} hours"
        lines["threshold"] += "" if point["enough_audio"] else " (too short to support the rate)"
        lines["recall"] = (
            "unknown"
            if point["recall"] is None
            else f"{percent(point['recall'])}% of {point['recall_of']}; not of the audio that set the threshold"
        )
    return "\n".join([*(f"{name:10} {text}" for name, text in lines.items()), *caveats(done)])


def summarise_corpus(found: Record) -> str:
    rates = listed(f"{rate} Hz ({count})" for rate, count in found["sample_rates"].items())
    parts = [
        f"{found['recordings']} recordings, {found['rows']} rows, {found['hours']:.2f} hours, "
        f"{found['speakers']} named speakers\nSample rates: {rates or 'none'}"
    ]
    if rows := [
        [name, str(own["rows"]), f"{own['hours']:.2f}", str(own["speakers"])] for name, own in found["classes"].items()
    ]:
        parts.append(Table("classes", "Classes", ["class", "rows", "hours", "speakers"], rows).plain())
    for fault, items in found["faults"].items():
        more = [f"and {len(items) - 10} more; --json lists all"] if len(items) > 10 else []
        parts.append("\n  ".join([f"{fault[0].upper()}{fault[1:]}: {len(items)}", *map(printable, items[:10]), *more]))
    return "\n\n".join(parts + ([] if found["faults"] else ["No faults found."]))
