"""What the commands that write a run folder all do around their own work."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..configs.errors import notice
from ..configs.parallel import cluster
from ..experiments.run_folder import REPORT, Run, load_run, save_record, stamped, to_json, writing
from ..reports.text import summarise


def write_run(
    work: Callable[[Path], dict[str, Any]], output: Path, *, overwrite: bool, scheduler: str | None, as_json: bool
) -> None:
    with writing(output, overwrite=overwrite) as draft, cluster(scheduler):
        finish(work(draft), draft, name=output.resolve().name)
    show(output, as_json=as_json)


def finish(record: dict[str, Any], folder: Path, *, name: str) -> None:
    """The report comes first, so that no run is ever without one."""
    from ..reports.page import write_report

    run = Run(folder, stamped(record | {"command": shlex.join(["voxcascade", *sys.argv[1:]])}), name)
    write_report([run], folder / REPORT)
    save_record(run)


def show(folder: Path, *, as_json: bool) -> None:
    record = load_run(folder).record
    print(to_json(record) if as_json else summarise(record), flush=True)
    notice(f"the report is {folder / REPORT}")
