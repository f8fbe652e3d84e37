import json

from . import options as o

EXAMPLE = "inspect recordings/"


def run(
    corpus: o.Corpora,
    task: o.Task = "violence",
    column: o.Columns = None,
    channel: o.Channel = None,
    jobs: o.Jobs = -1,
    as_json: o.Json = False,
) -> None:
    """Show what a corpus holds, and the faults that would spoil a result."""
    from ..configs.task import load_task
    from ..datasets.inspection import inspect
    from ..reports.text import summarise_corpus

    found = inspect(corpus, load_task(task), columns=o.column_names(column), jobs=jobs, channel=channel)
    print(json.dumps(found, indent=1, ensure_ascii=False) if as_json else summarise_corpus(found))
