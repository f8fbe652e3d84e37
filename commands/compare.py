from typing import Annotated

from typer import Option

from . import options as o

EXAMPLE = "compare recordings/ --models cascade,flat --features classic,extended -o runs/compare"
MODELS = (
    "cascade, cascade-paper, blend, flat, linear, per-gender, svc, knn, bayes, forest, majority, cnn, "
    "or a network such as mobilenet:mfcc."
)


def run(
    corpus: o.Corpora,
    output: o.RunOutput,
    models: Annotated[str, Option(metavar="LIST", help=MODELS)] = "cascade,flat",
    task: o.Task = "violence",
    features: o.Features = None,
    trials: Annotated[int, Option(min=0, help="Tune each model with this many trials inside every fold.")] = 0,
    test: Annotated[
        list[str] | None, Option(metavar="CORPUS", help="Train on all of CORPUS... and test on this.")
    ] = None,
    across: Annotated[
        bool, Option("--across", help="Train on each corpus, and on all but one, and test on the others.")
    ] = False,
    no_augment: o.NoAugment = False,
    noise: o.Noise = None,
    background: o.Background = None,
    layers_from: o.LayersFrom = None,
    conditions: o.Conditions = "",
    split: o.Split = o.SplitBy.speaker,
    normalise: Annotated[
        o.NormaliseBy, Option(help="speaker uses each test speaker's statistics. It flatters.")
    ] = o.NormaliseBy.none,
    allow_overlap: o.AllowOverlap = False,
    epochs: o.Epochs = 30,
    pretrained: o.Pretrained = None,
    weights: o.Weights = None,
    thesis_image: o.ThesisImage = False,
    column: o.Columns = None,
    channel: o.Channel = None,
    strict: o.Strict = False,
    jobs: o.Jobs = -1,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Cross-validate models and feature sets (a comma list) on the same folds."""
    from ..experiments import compare
    from ..support.parallel import cluster
    from .showing import show, write_page

    with cluster(scheduler):
        done = compare(
            corpus,
            output,
            models=models,
            trials=trials,
            test=test,
            across=across,
            normalise=normalise,
            task=task,
            features=features,
            augment=not no_augment,
            noise=noise,
            background=background,
            layers_from=layers_from,
            conditions=conditions,
            split=split,
            allow_speaker_overlap=allow_overlap,
            epochs=epochs,
            pretrained=pretrained,
            weights=weights,
            thesis_image=thesis_image,
            columns=o.column_names(column),
            channel=channel,
            strict=strict,
            jobs=jobs,
            seed=seed,
            overwrite=overwrite,
            report=write_page,
        )
    show(done, output, as_json=as_json)
