from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..support.errors import VoxError
from . import options as o

EXAMPLE = "detect starter ride.wav\n  arecord -t raw -f S16_LE -r 16000 | voxcascade detect starter -"


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    audacity = "audacity"


def run(
    model: o.ModelName,
    paths: Annotated[list[Path], Argument(metavar="PATH...|-", help="Recordings, folders, or - for standard input.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE|DIR", help="Save, never over a file. A folder gets one per recording."),
    ] = None,
    form: Annotated[Format | None, Option("--format", help="[default: csv; with -o, by its name]")] = None,
    scores: Annotated[bool, Option("--scores", help="Print every window's scores instead of events.")] = False,
    label: Annotated[str | None, Option(metavar="CLASS", help="Look for this class only.")] = None,
    top: Annotated[int | None, Option(min=1, metavar="N", help="List the N strongest passages of all.")] = None,
    threshold: o.Threshold = None,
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

    from ..audio.finding import find_audio
    from ..edge.live import read_pcm
    from ..edge.model import load_model
    from ..support.pages import check_page_path
    from ..support.parallel import threads
    from . import saving
    from .detection import LIVE, Detection, Source

    chosen = "jsonl" if as_json else form or (saving.format_of(output) if output else "csv")
    live, each_apart = paths == [Path(LIVE)], bool(output and saving.is_folder(output))
    found = {} if live else {source: find_audio(source) for source in paths}
    files = [path for own in found.values() for path in own]
    if len(files) > 1 and report:
        raise VoxError(f"--report is for one recording, not {len(files)}.")
    if len(files) > 1 and chosen == "audacity" and not each_apart:
        raise VoxError(f"Audacity labels are for one recording, not {len(files)}. Give -o a folder, for a file each.")
    if scores and (top or chosen == "audacity"):
        raise VoxError("--scores goes with neither --top nor Audacity labels.")
    if live and output:
        raise VoxError("-o is for recordings. The events of standard input are printed as they come.")
    if live and sys.stdin.isatty():
        raise VoxError(f"standard input is a terminal. Pipe audio into it: {EXAMPLE.splitlines()[1].strip()}")
    if report:
        check_page_path(report)
    planned = saving.plan_files(found, output, chosen) if output else {}
    loaded = load_model(model)
    try:
        with threads(jobs) as mapper:
            options = {"label": label, "threshold": threshold, "hop_s": hop, "mapper": mapper}
            detection = Detection(loaded, form=chosen, scores=scores, top=top, report=report, **options)
            if output:
                raise Exit(saving.save(detection, planned, channel=channel))
            if live:
                pipe = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
                blocks = partial(read_pcm, pipe, source_rate=rate, channels=channels, channel=channel)
                raise Exit(detection.run([Source(LIVE, blocks)]))
            raise Exit(detection.run(detection.sources(files, channel=channel)))
    except BrokenPipeError:
        # Whoever was reading has what they wanted. Python would otherwise complain as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
