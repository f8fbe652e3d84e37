from . import options as o

EXAMPLE = "evaluate runs/cabin other/manifest.csv --conditions standard -o runs/other"


def run(
    model: o.ModelName,
    corpus: o.Corpora,
    output: o.RunOutput,
    threshold: o.Threshold = None,
    conditions: o.Conditions = "",
    column: o.Columns = None,
    channel: o.Channel = None,
    strict: o.Strict = False,
    jobs: o.Jobs = -1,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Score a trained model's file on other labelled audio."""
    from ..edge.model import load_model
    from ..experiments.evaluation import evaluate, task_of
    from .running import write_run

    loaded = load_model(model)
    settings = o.settings_from(locals() | {"task": task_of(loaded, threshold=threshold)})
    write_run(
        lambda draft: evaluate(loaded, corpus, settings, draft),
        output,
        overwrite=overwrite,
        scheduler=scheduler,
        as_json=as_json,
    )
