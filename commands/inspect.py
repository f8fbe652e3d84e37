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
    from pathlib import Path

    from ..configs.task import load_task
    from ..corpora.inspection import inspect
    from ..corpora.table import join_tables, read_corpus
    from ..features.tables import is_table, read_table
    from ..reports.text import summarise_corpus

    names = o.column_names(column)
    rows = join_tables(read_table(Path(s)).rows if is_table(Path(s)) else read_corpus(s, columns=names) for s in corpus)
    found = inspect(rows, load_task(task), jobs=jobs, channel=channel)
    print(json.dumps(found, indent=1, ensure_ascii=False) if as_json else summarise_corpus(found))
