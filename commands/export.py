from pathlib import Path
from typing import Annotated

from typer import Option

from ..support.errors import VoxError
from . import options as o

EXAMPLE = "export runs/cabin -o cabin.onnx --calibrate-on rides/ --false-alarms-per-hour 1"


def run(
    model: o.ModelName,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")],
    classifier_only: Annotated[bool, Option("--classifier-only", help="Take feature vectors, not audio.")] = False,
    stream: Annotated[bool, Option("--stream", help="Hold the whole alarm: audio and a state in, alarm out.")] = False,
    threshold: o.Threshold = None,
    calibrate_on: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Set the threshold on ordinary audio.")
    ] = None,
    false_alarms_per_hour: Annotated[float | None, Option(help="The rate to set it for. [default: 1]")] = None,
    channel: o.Channel = None,
    strict: o.Strict = False,
    jobs: o.Jobs = -1,
    as_json: o.Json = False,
) -> None:
    """Write the checked, size-bounded model for a device."""
    if false_alarms_per_hour is not None and not (calibrate_on and 0 < false_alarms_per_hour < 1e6):
        raise VoxError("--false-alarms-per-hour needs --calibrate-on DIR, and a rate above 0.")
    if threshold is not None and calibrate_on:
        raise VoxError("give --threshold or --calibrate-on, not both.")
    if stream and classifier_only:
        raise VoxError("give --stream or --classifier-only, not both: a stream takes audio.")
    from ..datasets.extraction import Reading
    from ..experiments.exporting import export
    from ..experiments.run_folder import to_json
    from ..reports.text import summarise_export

    done = export(
        model,
        output,
        classifier_only=classifier_only,
        stream=stream,
        threshold=threshold,
        calibrate_on=calibrate_on or (),
        per_hour=false_alarms_per_hour or 1,
        reading=Reading(jobs, channel, strict),
    )
    print(to_json(done) if as_json else summarise_export(done))
