"""Times in label tables: which columns hold them, in which unit, and how they are spelt. None is ever dropped."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..support.errors import VoxError, fault, listed
from ..support.spelling import plain

ROLES = ("start", "end", "duration")
_WORDS = {
    "start": "start|begin|beg|onset|from|tmin|xmin|t0",
    "end": "end|stop|finish|to|until|tmax|xmax",
    "duration": "duration|dur|length|len|delta",
    "offset": "offset",
    "fileoffset": "fileoffset",
}
_UNITS = {
    "s|secs?|seconds?|ssmsec|hhmmss(?:ms)?|mmss|": 1.0,
    "ms|msecs?|millis|milliseconds?": 0.001,
    "mins?|minutes?": 60.0,
}
_FILLER = "(?:time|timestamp|segment|seg|event|clip|utterance|utt|audio|in|at|t)*?"
_TIME_WORD = re.compile(
    r"time|timestamp|timecode|starts?|begin|onset|offset|end|stop|duration|seconds|secs?|ms|msec|t[12]"
)
_CLOCK = re.compile(
    r"(-)?(?:(\d+) days?[.,]? +)?(?:(?:(\d+):)?(\d+):)?"
    r"(\d+\.?\d*(?:e[+-]?\d{1,2})?|\.\d+)\s*(?:(ms|msec)|s|secs?|seconds?)?",
    re.I,
)
AGREE_S = 0.05


class Column(NamedTuple):
    name: str
    role: str | None
    unit_s: float = 1.0


def heading(name: str) -> Column:
    """What a heading such as `onset`, `start_ms` or `Begin Time (s)` says."""
    letters = re.sub(r"[\W_]", "", name.casefold())
    for role, words in _WORDS.items():
        for units, unit_s in _UNITS.items():
            if re.fullmatch(f"{_FILLER}(?:{words}){_FILLER}(?:{units})", letters):
                return Column(name, role, unit_s)
    last = "".join(_words(name)[-1:])
    unit_s = next((unit for units, unit in _UNITS.items() if re.fullmatch(units, last)), 1.0)
    return Column(name, None, unit_s)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+\d*", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def choose_columns(
    rows: Sequence[Mapping[str, str]], names: Sequence[str], given: Mapping[str, str], *, where: str
) -> list[Column]:
    """The columns that give times. `given` is the user's own choice, by role."""
    chosen = [
        heading(name)._replace(role=role)
        for role in ROLES
        for name in names
        if plain(name) == plain(given.get(role, ""))
    ]
    taken = {column.role for column in chosen}
    unused: list[Column] = []
    for column in (heading(name) for name in names if name not in [own.name for own in chosen]):
        is_timely = column.role or any(map(_TIME_WORD.fullmatch, _words(column.name)))
        if not is_timely or column.role in taken:
            continue
        cells = [row[column.name] for row in rows if column.name in row]
        # `from` and `to` may hold names, and `time` a date. `start` and `end` are times whatever they hold.
        if any(re.match(r"[-+.,]?\d", cell) and not _is_date(cell) for cell in cells):
            (chosen if column.role else unused).append(column)
        elif column.role and (not cells or re.search("start|end|onset|begin|offset|dur", column.name, re.I)):
            chosen.append(column)
    roles = {column.role for column in chosen}
    offset_is = "end" if "start" in roles else "start" if roles & {"end", "duration"} else None
    chosen = [column._replace(role=offset_is) if column.role == "offset" else column for column in chosen]
    unused += [column for column in chosen if column.role is None and any(column.name in row for row in rows)]
    if roles == {"duration"} and "duration" not in given:
        unused += [column for column in chosen if "len" in column.name.lower()]
    if unused:
        name = unused[0].name
        raise VoxError(
            f'{where}: the column "{name}" looks like a time, but it is not clear which. Say so with '
            f'--column "start={name}" (or end, or duration), or pass --column "ignore={name}".'
        )
    return [column for column in chosen if column.role]


def _is_date(cell: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d|\d\d?\.\d\d?\.\d{2}", cell))


def read_times(rows: list[dict[str, Any]], columns: Sequence[Column], *, decimal_comma: bool) -> list[dict[str, Any]]:
    """The rows with `start` and `end` in seconds in place of those columns."""
    cells = (row[column.name] for row in rows for column in columns if column.name in row)
    decimal_comma |= any(re.search(r",(\d{1,2}|\d{4,})$|^0,", cell) for cell in cells)
    for row in rows:
        found: dict[str | None, tuple[float, str]] = {}
        for column in (column for column in columns if column.name in row):
            where = f'{row["origin"]}, "{column.name}"'
            time = parse_seconds(row.pop(column.name), where=where, decimal_comma=decimal_comma, unit_s=column.unit_s)
            first, name = found.setdefault(column.role, (time, column.name))
            if abs(first - time) > AGREE_S:
                raise VoxError(f'{where}: differs from "{name}". Choose one with --column "{column.role}={name}".')
        row |= _span({role: time for role, (time, _) in found.items()})
    return usable_spans(rows)


def _span(times: Mapping[str | None, float]) -> dict[str, float]:
    span = {role: times[role] for role in ("start", "end") if role in times}
    if "duration" in times and "end" not in span:
        span["end"] = span.get("start", 0) + times["duration"]
    elif "duration" in times and "start" not in span:
        span["start"] = span["end"] - times["duration"]
    if "fileoffset" in times:
        # Raven counts its times through all the files of a session; this one is within the file.
        shift = times["fileoffset"] - span.get("start", 0)
        span = {role: time + shift for role, time in ({"start": 0.0} | span).items()}
    return span


def usable_spans(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without labels of no length, which mark a moment. One that begins before the recording begins with it."""
    kept, points = [], []
    for row in rows:
        start, end = row.get("start", 0), row.get("end", float("inf"))
        if end < start:
            raise VoxError(f'{row["origin"]}: "end" ({end:g} s) is before "start" ({start:g} s).')
        if end <= max(start, 0):
            points.append(row["origin"])
        else:
            kept.append(row | {"start": 0.0} if start < 0 else row)
    if points:
        fault("labels not used", f"labels that mark only a moment are passed over: {listed(points, 3)}.")
    return kept


def parse_seconds(text: str, *, where: str, decimal_comma: bool = False, unit_s: float = 1.0) -> float:
    """`62.5`, `62,5`, `1:02.5`, `0 days 0:01:02.5` or `500 ms`. `unit_s` is that of a bare number.

    `decimal_comma` says that `1,234` is not a thousand.
    """
    if not decimal_comma and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise VoxError(f'{where}: "{text}" could be {text.replace(",", ".")} or {text.replace(",", "")}. Write one.')
    number = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if grouped := re.fullmatch(r"[1-9]\d{0,2}(?:([.,])\d{3}(?!\1)[.,]\d+|([ '])\d{3}(?:[.,]\d+)?)", number):
        number = number.replace(grouped[1] or grouped[2], "")
    if not (match := _CLOCK.fullmatch(number.replace(",", ".").replace("days +", "days "))):
        raise VoxError(f'{where}: "{text}" is not a time. Write seconds, such as 62.5, or 1:02.5.')
    days, hours, minutes, seconds = (float(part or 0) for part in match.group(2, 3, 4, 5))
    unit_s = 0.001 if match[6] else unit_s if number[-1].isdigit() and ":" not in number else 1
    within_day, sign = (3600 * hours + 60 * minutes + seconds) * unit_s, -1 if match[1] else 1
    # pandas writes half a second before zero as "-1 days +23:59:59.5".
    return round(sign * 86_400 * days + within_day if match[2] else sign * within_day, 9)
