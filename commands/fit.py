from typing import Annotated

from typer import Option

from ..configs.errors import VoxError
from . import options as o

EXAMPLE = "fit recordings/ --hierarchical -o runs/cabin"


def run(
    corpus: o.Corpora,
    output: o.RunOutput,
    hierarchical: Annotated[bool, Option("--hierarchical", help="Train the cascade (the default).")] = False,
    flat: Annotated[bool, Option("--flat", help="Train one SVM.")] = False,
    model: Annotated[str | None, Option(metavar="NAME", help="Another SVM or a network, as in compare.")] = None,
    task: o.Task = "violence",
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
    settings = o.settings_from(locals())
    from ..experiments.comparison import fit
    from ..experiments.settings import plan
    from ..experiments.sources import follow_tables
    from .running import write_run

    features, settings = follow_tables(corpus, features, settings)
    (entry,) = plan([model or ("flat" if flat else "cascade")], [features], settings.task)
    write_run(
        lambda draft: fit(corpus, entry, settings, draft),
        output,
        overwrite=overwrite,
        scheduler=scheduler,
        as_json=as_json,
    )
