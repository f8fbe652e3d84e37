from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..configs.errors import VoxError
from . import options as o

EXAMPLE = "detect starter ride.wav\n  arecord -f S16_LE -r 16000 | voxcascade detect starter -"


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    audacity = "audacity"


def run(
    model: o.ModelName,
    paths: Annotated[list[Path], Argument(metavar="PATH...|-", help="Recordings, folders, or - for standard input.")],
    form: Annotated[Format, Option("--format", help="How to print events.")] = Format.csv,
    scores: Annotated[bool, Option("--scores", help="Print every window's scores instead of events.")] = False,
    label: Annotated[str | None, Option(metavar="CLASS", help="Look for this class only.")] = None,
    top: Annotated[int | None, Option(min=1, metavar="N", help="List the N strongest passages of all.")] = None,
    threshold: Annotated[float | None, Option(min=0, max=1, help="Instead of the model's own.")] = None,
    hop: Annotated[float | None, Option(metavar="SECONDS", help="Instead of the model's own.")] = None,
    rate: Annotated[int, Option(help="Standard input: the sample rate of raw 16-bit PCM.")] = 16_000,
    channels: Annotated[int, Option(min=1, help="Standard input: how many channels it has.")] = 1,
    channel: o.Channel = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Draw one recording's timeline.")] = None,
    jobs: o.Jobs = -1,
    as_json: o.Json = False,
) -> None:
    """Find timed events in long recordings, or live in a stream."""
    import os
    import sys
    from functools import partial

    from ..configs.parallel import threads
    from ..corpora.audio import Recording, find_audio
    from ..edge.live import read_pcm
    from ..edge.model import load_model
    from .detection import Detection

    form, live = Format.jsonl if as_json else form, paths == [Path("-")]
    files = paths if live else [path for source in paths for path in find_audio(source)]
    if len(files) > 1 and (report or form == Format.audacity):
        raise VoxError(f"{'--report' if report else '--format audacity'} is for one recording, not {len(files)}.")
    if scores and (top or form == Format.audacity):
        raise VoxError("--scores goes with neither --top nor --format audacity.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise VoxError(f"{report}: a report's name must end in .html.")
    if live and sys.stdin.isatty():
        raise VoxError("standard input is a terminal. Pipe audio into it, such as: arecord -f S16_LE -r 16000 | ...")
    loaded = load_model(model)
    if live:
        pipe = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        sources = {"-": partial(read_pcm, pipe, source_rate=rate, channels=channels, channel=channel)}
    else:
        sources = {str(path): Recording(path, channel).blocks for path in files}  # type: ignore[misc]
    detection = Detection(loaded, form=form, scores=scores, top=top, live=live, report=report)
    try:
        with threads(jobs) as mapper:
            raise Exit(detection.run(sources, label=label, threshold=threshold, hop_s=hop, mapper=mapper))
    except BrokenPipeError:
        # Whoever was reading has what they wanted. Python would otherwise complain as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
