from typing import Annotated

from typer import Option

from ..support.errors import VoxError
from . import options as o

EXAMPLE = "fit recordings/ --hierarchical -o runs/cabin\n  voxcascade fit labels.csv --from starter -o runs/cabin"


def run(
    corpus: o.Corpora,
    output: o.RunOutput,
    hierarchical: Annotated[bool, Option("--hierarchical", help="Train the cascade (the default).")] = False,
    flat: Annotated[bool, Option("--flat", help="Train one SVM.")] = False,
    model: Annotated[str | None, Option(metavar="NAME", help="Another SVM or a network, as in compare.")] = None,
    start_from: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Keep what this model knows, and learn the difference.")
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME|FILE", help="violence (the default), starter, emotion, crowd, or a TOML file.")
    ] = None,
    features: o.Features = None,
    no_augment: o.NoAugment = False,
    noise: o.Noise = None,
    background: o.Background = None,
    layers_from: o.LayersFrom = None,
    conditions: o.Conditions = "",
    split: o.Split = o.SplitBy.speaker,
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
    """Cross-validate a model, then train it on everything. Writes RUN/model.onnx."""
    if hierarchical + flat + bool(model) > 1:
        raise VoxError("give only one of --hierarchical, --flat and --model.")
    from ..experiments import fit
    from ..support.parallel import cluster
    from .showing import show, write_page

    with cluster(scheduler):
        done = fit(
            corpus,
            output,
            model=model or ("flat" if flat else "cascade" if hierarchical else None),
            start_from=start_from,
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
