"""What the commands that write a run folder all do around their own work."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..configs.errors import notice
from ..configs.parallel import cluster
from ..experiments.run_folder import load_run, save_record, to_json, writing
from ..reports.text import summarise


def write_run(
    work: Callable[[Path], dict[str, Any]], output: Path, *, overwrite: bool, scheduler: str | None, as_json: bool
) -> None:
    with writing(output, overwrite=overwrite) as draft, cluster(scheduler):
        save(work(draft), draft)
    show(output, as_json=as_json)


def save(record: dict[str, Any], folder: Path) -> None:
    save_record(folder, record | {"command": shlex.join(["voxcascade", *sys.argv[1:]])})


def show(folder: Path, *, as_json: bool) -> None:
    """Print the result, and only then draw the report."""
    run = load_run(folder)
    try:
        print(to_json(run.record) if as_json else summarise(run.record), flush=True)
    finally:  # even if the output was piped into head
        from ..reports.page import write_report

        notice(f"the report is {write_report([run], folder / 'report.html')}")
