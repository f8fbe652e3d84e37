"""Long recordings, each with its labels in a file beside it: Audacity's, Praat's, ELAN's, or a table."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...audio.finding import LABEL_SUFFIXES, stem_key
from ...support.errors import VoxError, fault, listed
from ...support.spelling import plain
from ...support.text import from_text, read_text
from ..roles import GAP
from ..times import parse_seconds, usable_spans
from . import TIER, Row
from .manifest import read_beside

_READ = (".txt", ".textgrid", ".eaf", ".lab", ".csv", ".tsv")
"""Where a recording has several, the first that holds labels is used."""
_TIME = r'"?(-?\d[\d.,:]*(?:[eE][+-]?\d+)?)"?'
_POINT_TIME = r'"?(-?\d[\d.:]*)"?'
_LINES = (
    re.compile(rf'{_POINT_TIME}\s*,\s*{_POINT_TIME}\s*(?:,\s*"?(?![\d.]+[,;\t])([^\t;]*?)"?)'),
    re.compile(rf'{_TIME}[\s;|]+{_TIME}(?:[\s;|]+"?(.*?)"?)?'),
)
_TWO_TIMES = re.compile(r"\d[.:,]\d+\W+\d+[.:,]\d")


def _beside(files: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each recording's label files."""
    found: dict[tuple[Path, str], list[Path]] = {}
    suffixes = tuple(LABEL_SUFFIXES)
    for folder in {path.parent for path in files}:
        for name in sorted(entry.name for entry in os.scandir(folder)):
            if name.lower().endswith(suffixes) and (path := folder / name).is_file():
                found.setdefault(stem_key(path), []).append(path)
    return {path: found.get(stem_key(path), []) if found else [] for path in files}


def read_sidecars(folder: Path, files: list[Path], mapping: Mapping[str, str]) -> list[Row]:
    """The labels, and for each labelled recording one gap row, which stands for all the rest of it."""
    rows, bare, empty = [], [], []
    beside = _beside(files)
    for path, sources in beside.items():
        sources = [source for suffix in _READ for source in sources if source.suffix.lower() == suffix]
        readings = [(source, own) for source in sources if (own := _read(source, mapping)) is not None]
        if not readings:
            if blank := [source.name for source in sources if not read_text(source).strip()]:
                empty.append(blank[0])
            else:
                bare.append(path)
            continue
        (source, labels), *others = readings
        if others:
            fault("labels not used", f"{others[0][0]}: is not used, since {source.name} is.")
        if unnamed := [row["origin"] for row in labels if not (row.get("label") or row.get("emotion"))]:
            fault("labels not used", f"labels without a name are neither events nor ordinary: {listed(unnamed, 3)}.")
        rows += [row | {"path": path} for row in (*labels, {"role": GAP})]
    if rows and empty:
        fault(
            "no label file",
            f"{folder}: recordings with an empty label file are left out, since a failed command leaves one too: "
            f'{listed(empty, 5)}. If nothing happens in one, write the line "0 0 no events" in its file.',
        )
    if rows and bare:
        if texts := [source for path in bare for source in beside[path] if source.suffix.lower() == ".txt"]:
            raise VoxError(f"{texts[0]}: holds no labels. Each line needs start, end and label, separated by tabs.")
        fault(
            "no label file",
            f"{folder}: recordings without a label file are left out: {listed([p.name for p in bare], 5)}.",
        )
        note_unread(bare, labelled=False)
    return rows


def note_unread(files: Sequence[Path], *, labelled: bool) -> None:
    """Name the files beside these recordings. Where labels come from elsewhere, one without times is a transcript."""
    sources = [source for own in _beside(files).values() for source in own]
    if unread := [source for source in sources if not labelled or _TWO_TIMES.search(source.read_text("latin-1"))]:
        fault(
            "label files not read",
            f"not in a form that can be read as labels: {listed(unread, 3)}. Audacity, TextGrid and ELAN files are, "
            "and tables with start, end and label.",
        )


def _read(source: Path, mapping: Mapping[str, str]) -> list[Row] | None:
    """None for a file that is not labels at all, such as a transcript."""
    if source.suffix.lower() in (".textgrid", ".eaf"):
        from .tiers import read_tiers

        return usable_spans(read_tiers(source))
    if (rows := read_beside(source, mapping)) is not None:
        return [row for row in rows if plain(row.get("label", "")) != "noevents"]
    return _read_lines(source)


def _read_lines(source: Path) -> list[Row] | None:
    rows: list[Row] = []
    for number, line in enumerate(read_text(source).split("\n"), 1):
        where = f"{source}, line {number}"
        # A backslash begins a label's frequency range.
        if not line.strip(" \t;|,") or line.lstrip()[0] == "\\":
            continue
        if row := _audacity_line(line.strip(), where) or _elan_line(line, where):
            rows.append(row | {"origin": where})
        elif rows:
            raise VoxError(f"{where}: expected start, end and label, separated by tabs.")
        elif number > 5 or _TWO_TIMES.match(line.strip()):  # above the first label may stand a title or a header
            break
    return usable_spans([row for row in rows if plain(row["label"]) != "noevents"]) if rows else None


def _audacity_line(line: str, where: str) -> Row | None:
    if not (match := _LINES[1].fullmatch(line) or _LINES[0].fullmatch(line)):
        return None
    start, end = (parse_seconds(time.rstrip(","), where=where, decimal_comma=True) for time in match.group(1, 2))
    return {"start": start, "end": end, "label": from_text((match[3] or "").strip(";|"))}


def _elan_line(line: str, where: str) -> Row | None:
    """ELAN's tab-delimited export: tier, participant, each time in one or more forms, and the annotation."""
    cells = [cell.strip() for cell in line.split("\t")]
    spelt = [cell for cell in cells[2:-1] if re.fullmatch(_TIME, cell)]
    if len(spelt) < 2 or len(spelt) != len(cells) - 3:
        return None
    times = [
        parse_seconds(cell, where=where, decimal_comma=True, unit_s=0.001 if cell.isdigit() else 1) for cell in spelt
    ]
    end = next((time for time in times if abs(time - times[0]) > 0.002), times[0])
    return {TIER: cells[0], "speaker": cells[1], "start": times[0], "end": end, "label": cells[-1]}
