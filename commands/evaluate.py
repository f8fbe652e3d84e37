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
    from ..experiments import evaluate
    from ..support.parallel import cluster
    from .showing import show, write_page

    with cluster(scheduler):
        done = evaluate(
            model,
            corpus,
            output,
            threshold=threshold,
            conditions=conditions,
            columns=o.column_names(column),
            channel=channel,
            strict=strict,
            jobs=jobs,
            seed=seed,
            overwrite=overwrite,
            report=write_page,
        )
    show(done, output, as_json=as_json)
