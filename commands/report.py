from pathlib import Path
from typing import Annotated

from typer import Argument, Option

EXAMPLE = "report runs/classic runs/extended -o both.html"


def run(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="Several are shown side by side.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.html", help="[default: in the first run]")
    ] = None,
    audio: Annotated[
        bool, Option("--audio", help="Embed the worst mistakes' audio. Voices are personal data.")
    ] = False,
) -> None:
    """Write one self-contained HTML report, with its tables and figures beside it."""
    from ..experiments import load_run
    from ..reports.page import write_report

    runs = [load_run(folder) for folder in folders]
    output = output or folders[0] / ("report.html" if len(runs) == 1 else "side-by-side.html")
    print(write_report(runs, output, audio=audio))
