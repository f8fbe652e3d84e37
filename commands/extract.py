import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ..support.errors import VoxError, notice
from . import options as o

EXAMPLE = "extract recordings/ -o features.parquet"


def run(
    corpus: o.Corpora,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .parquet or .csv file.")],
    task: o.Task = "violence",
    features: o.Features = None,
    column: o.Columns = None,
    channel: o.Channel = None,
    strict: o.Strict = False,
    jobs: o.Jobs = -1,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Write a feature table, one row for each of the task's windows."""
    from ..configs.task import load_task
    from ..corpora.labels import settle_timeline
    from ..corpora.table import join_tables, read_corpus
    from ..datasets.cutting import Cut
    from ..datasets.extraction import Reading, Take, extract
    from ..datasets.tables import SUFFIXES, FeatureTable, is_table, recipe, write_table
    from ..features.sets import SMILE_SETS, SMILE_TERMS, set_name, vector_features
    from ..support.parallel import cluster
    from ..support.writing import check_replaceable

    if output.suffix.lower() not in SUFFIXES:
        raise VoxError(f"{output}: a feature table's name must end in .parquet or .csv.")
    check_replaceable(output, is_table, what="a feature table")
    name, loaded = set_name(features or "classic"), load_task(task)
    described = vector_features(name, loaded.front_end.model_dump())
    names = o.column_names(column)
    rows = join_tables(settle_timeline(read_corpus(source, columns=names), loaded) for source in corpus)
    with cluster(scheduler):
        rows, cuts, skipped = extract(
            rows, {"all": Take(described, Cut.of(loaded.window))}, Reading(jobs, channel, strict)
        )
    write_table(FeatureTable(rows, cuts["all"], list(described.groups), recipe(name, loaded, channel), skipped), output)
    if name in SMILE_SETS:
        notice(SMILE_TERMS)
    done = {"windows": len(cuts["all"].row), "features": len(described.groups), "recordings": rows["path"].nunique()}
    words = "{windows} windows of {features} features, from {recordings} recordings".format(**done)
    print(json.dumps(done | {"skipped": skipped}) if as_json else f"{output}: {words}; {len(skipped)} skipped")
