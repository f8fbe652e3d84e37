"""Long recordings, each with Audacity's labels beside it as NAME.txt."""

import math
import re
from pathlib import Path

from ...support.errors import VoxError, listed, notice
from ...support.spelling import plain
from ...support.text import from_text, read_text
from ..roles import GAP, SHORTEST_GAP_S
from ..sheets import check_order, parse_seconds
from . import Row

_TIME = r'"?(\d[\d.,:]*(?:[eE][+-]?\d+)?)"?'
_LINE = re.compile(rf'{_TIME}[\s;|]+{_TIME}(?:[\s;|]+"?(.*?)"?)?')


def read_audacity(folder: Path, files: list[Path]) -> list[Row]:
    beside = {path: [p for s in (".txt", ".TXT") if (p := path.with_suffix(s)).is_file()] for path in files}
    texts = {path: (found[0], read_text(found[0])) for path, found in beside.items() if found}
    # A transcript is also NAME.txt, but holds no pair of times.
    if not any(_LINE.fullmatch(line.strip()) for _, text in texts.values() for line in text.split("\n")[:5]):
        return []
    if empty := [source.name for source, text in texts.values() if not text.strip()]:
        notice(
            f"{folder}: recordings with an empty label file are left out, since a failed command leaves one too: "
            f'{listed(empty, 5)}. If nothing happens in one, write the line "0 0 no events" in its file.'
        )
    if bare := [path.name for path in files if path not in texts]:
        notice(f"{folder}: recordings without a label file are left out: {listed(bare, 5)}.")
    return [
        row | {"path": path}
        for path, (source, text) in texts.items()
        if text.strip()
        for row in _with_gaps(source, text)
    ]


def _with_gaps(source: Path, text: str) -> list[Row]:
    rows, reached = [], 0.0
    for row in sorted(parse_labels(source, text), key=lambda row: row["start"]):
        if row["start"] - reached >= SHORTEST_GAP_S:
            rows.append({"start": reached, "end": row["start"], "role": GAP})
        rows.append(row)
        reached = max(reached, row["end"])
    return [*rows, {"start": reached, "end": math.nan, "role": GAP}]


def parse_labels(source: Path, text: str) -> list[Row]:
    rows: list[Row] = []
    begun = False
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        where = f"{source}, line {number}"
        # A backslash begins a label's frequency range; words above the first label are a title or a header.
        if not line.strip(";|") or line[0] == "\\" or not (begun or re.search(r'^"?-?\d|[\t;]\s*\d', line)):
            continue
        if not (match := _LINE.fullmatch(line)) or not match[3]:
            raise VoxError(f"{where}: expected start, end and label, separated by tabs.")
        begun = True
        if plain(match[3]) == "noevents":
            continue
        start, end = (parse_seconds(time, where=where, decimal_comma=True) for time in match.group(1, 2))
        check_order(start, end, where=where)
        rows.append({"start": start, "end": end, "label": from_text(match[3]), "origin": where})
    if not begun:
        raise VoxError(f"{source}: holds no labels. Each line needs start, end and label, separated by tabs.")
    return rows
