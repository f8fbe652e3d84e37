"""A run's report, and its result on the terminal."""

from pathlib import Path

from ..experiments.run import Run
from ..experiments.run_folder import REPORT, to_json
from ..reports.text import summarise
from ..support.errors import notice


def write_page(run: Run, path: Path) -> None:
    from ..reports.page import write_report

    write_report([run], path)


def show(run: Run, output: Path, *, as_json: bool) -> None:
    print(to_json(run.record) if as_json else summarise(run.record), flush=True)
    notice(f"the report is {output / REPORT}")
