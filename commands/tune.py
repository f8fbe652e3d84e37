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
    from ..experiments import tune
    from .showing import show, write_page

    done = tune(
        corpus,
        output,
        trials=trials,
        model=model,
        storage=storage,
        task=task,
        features=features,
        augment=not no_augment,
        noise=noise,
        background=background,
        layers_from=layers_from,
        columns=o.column_names(column),
        channel=channel,
        strict=strict,
        jobs=jobs,
        seed=seed,
        overwrite=overwrite,
        report=write_page,
    )
    show(done, output, as_json=as_json)
