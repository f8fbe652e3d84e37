from typing import Annotated

from typer import Option

from . import options as o

EXAMPLE = "tune recordings/ --trials 50 -o runs/search"


def run(
    corpus: o.Corpora,
    output: o.RunOutput,
    trials: Annotated[int, Option(min=1, help="Go on until the study has this many.")] = 50,
    model: Annotated[str, Option(metavar="NAME", help="The SVM to tune.")] = "cascade",
    storage: Annotated[str | None, Option(metavar="URL", help="A database that several processes share.")] = None,
    task: o.Task = "violence",
    features: o.Features = None,
    no_augment: o.NoAugment = False,
    noise: o.Noise = None,
    background: o.Background = None,
    layers_from: o.LayersFrom = None,
    column: o.Columns = None,
    channel: o.Channel = None,
    strict: o.Strict = False,
    jobs: o.Jobs = -1,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Search each layer's settings. Writes RUN/task.toml; run it again to resume."""
    settings = o.settings_from(locals())
    import re
    import sys

    from threadpoolctl import threadpool_limits

    from ..configs.parallel import threads
    from ..experiments.settings import plan
    from ..experiments.sources import follow_tables
    from ..experiments.tuning import study_folder, tune
    from .running import finish, show

    features, settings = follow_tables(corpus, features, settings)
    (entry,) = plan([model], [features], settings.task)
    # The run records its command, and a database address may hold a password.
    sys.argv = [
        re.sub(r"(://[^:/]*):.*@|(password=)[^&]*", lambda m: f"{m[1]}:***@" if m[1] else f"{m[2]}***", a)
        for a in sys.argv
    ]
    with study_folder(output, overwrite=overwrite, task=task), threads(jobs) as mapper, threadpool_limits(1, "blas"):
        record = tune(corpus, entry, settings, output, storage=storage, fresh=overwrite, mapper=mapper)
        finish(record, output, name=output.resolve().name)
    show(output, as_json=as_json)
