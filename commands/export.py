from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..configs.errors import VoxError
from . import options as o

EXAMPLE = "export runs/cabin -o cabin.onnx --calibrate-on rides/ --false-alarms-per-hour 1"


def run(
    folder: Annotated[Path, Argument(metavar="RUN", help="The run folder of a fit.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")],
    classifier_only: Annotated[bool, Option("--classifier-only", help="Take feature vectors, not audio.")] = False,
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
    if output.suffix.lower() != ".onnx":
        raise VoxError(f"{output}: a model's name must end in .onnx.")
    if output.name in ("model.onnx", "frontend.onnx") and output.with_name("run.json").exists():
        raise VoxError(f"{output}: belongs to a run. Choose another name.")
    if false_alarms_per_hour is not None and not (calibrate_on and 0 < false_alarms_per_hour < 1e6):
        raise VoxError("--false-alarms-per-hour needs --calibrate-on DIR, and a rate above 0.")
    from ..configs.writing import check_replaceable, replacing
    from ..edge.model import is_model_file
    from ..experiments.run_folder import load_run, to_json
    from ..experiments.shipping import operating_point, rebuild, specification
    from ..features.extraction import Reading
    from ..reports.text import summarise_export

    check_replaceable(output, is_model_file, what="a model")
    stored = load_run(folder)
    model, parity = rebuild(stored)
    changes, point = {}, None
    if calibrate_on:
        reading = Reading(jobs, channel, strict)
        point = operating_point(stored, model, calibrate_on, per_hour=false_alarms_per_hour or 1, reading=reading)
        changes["threshold"] = point["threshold"]
    if classifier_only and model.info.input == "audio":
        changes["input"] = "features"
    if changes:
        model, parity = rebuild(stored, **changes)
    with replacing(output) as draft:
        draft.write_bytes(model.graph)
    done = specification(stored, model, output) | {"parity": parity, "operating_point": point}
    print(to_json(done) if as_json else summarise_export(done))
