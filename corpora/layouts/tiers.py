"""Praat's TextGrid and ELAN's .eaf files, through praatio and pympi."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

from ...support.errors import VoxError
from ...support.text import read_text
from . import TIER, Row


def read_tiers(source: Path) -> list[Row]:
    """Every annotation that has a text. An empty interval is how both tools show unlabelled time."""
    kind, reader = ("an ELAN file", _elan) if source.suffix.lower() == ".eaf" else ("a TextGrid", _textgrid)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            rows = [row | {"label": row["label"].strip()} for row in reader(source) if row["label"].strip()]
    except VoxError:
        raise
    except Exception as error:  # neither library has errors of its own for a damaged file
        raise VoxError(f"{source}: not {kind} that can be read, or damaged.") from error
    return [row | {"origin": f'{source}, tier "{row[TIER]}" at {row["start"]:g} s'} for row in rows]


def _textgrid(source: Path) -> Iterator[Row]:
    from praatio.utilities.textgrid_io import parseTextgridStr

    # praatio drops the sign of a negative time, and a label cannot begin before its recording anyway.
    text = re.sub(r"(?m)^(\s*xm(?:in|ax) = )-[\d.e-]+", r"\g<1>0", read_text(source))
    if not (tiers := parseTextgridStr(text + "\n", includeEmptyIntervals=False)["tiers"]):
        raise ValueError("no tiers")
    for tier in tiers:
        for *times, label in tier["entries"]:
            yield {TIER: tier["name"], "start": float(times[0]), "end": float(times[-1]), "label": label}


def _elan(source: Path) -> Iterator[Row]:
    from pympi.Elan import Eaf

    document = Eaf(str(source))
    # Annotations count from this far into the recording.
    origin_ms = next((int(media.get("TIME_ORIGIN", 0)) for media in document.media_descriptors), 0)
    for tier in document.get_tier_names():
        speaker = document.get_parameters_for_tier(tier).get("PARTICIPANT") or ""
        for start_ms, end_ms, label, *_ in document.get_annotation_data_for_tier(tier):
            if start_ms is not None and end_ms is not None:
                span = {"start": (origin_ms + start_ms) / 1000, "end": (origin_ms + end_ms) / 1000}
                yield {TIER: tier, "speaker": speaker, "label": label or "", **span}
