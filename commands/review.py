from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options as o

EXAMPLE = "review starter rides/ -o review.html"


def run(
    model: o.ModelName,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Recordings or folders.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    count: Annotated[int, Option(min=1, max=100, help="How many moments to ask about.")] = 40,
    answered: Annotated[
        Path | None, Option(metavar="FILE", help="Earlier answers, to leave out. [default: labels.csv beside the page]")
    ] = None,
    channel: o.Channel = None,
    strict: o.Strict = False,
    jobs: o.Jobs = -1,
) -> None:
    """Write a page on which to hear events and near misses, answer yes or no, and save labels.csv."""
    from ..datasets.extraction import Reading
    from ..edge.model import load_model
    from ..experiments.reviewing import review
    from ..reports.review import write_review
    from ..support.errors import notice
    from ..support.pages import check_review_path

    check_review_path(output)
    found = review(
        load_model(model),
        paths,
        count=count,
        answered=answered or output.with_name("labels.csv"),
        is_default=answered is None,
        reading=Reading(jobs, channel, strict),
    )
    write_review(found, output)
    notice(f"the page has {len(found.items)} moments to hear. It holds voices, so share it with care.")
    print(output)
