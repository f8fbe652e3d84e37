"""`compare`: models and feature sets on the same folds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..datasets.settings import Sources
from ..export.cost import cost
from ..export.joining import build, describe_model
from ..hierarchy.models import layers_of
from ..support.errors import VoxError
from .crossing import cross_corpora
from .crossval import cross_validate
from .entries import plan
from .records import record
from .run import Run
from .run_folder import Reporter, write_run


def compare(
    corpus: Sources,
    output: str | Path | None = None,
    *,
    models: str | Sequence[str] = ("cascade", "flat"),
    features: str | Sequence[str] | None = None,
    overwrite: bool = False,
    report: Reporter | None = None,
    **options: Any,
) -> Run:
    """Cross-validate models and feature sets on the same folds.

    Parameters
    ----------
    corpus, output, overwrite, report, **options
        As for `fit`. The options `test`, `across`, `trials` and `normalise` are for this verb.
    models, features : str or list of str
        Every model runs on every feature set. A string may hold several, with commas.

    Returns
    -------
    Run

    Examples
    --------
    >>> compare("corpus/", task="emotion", models=["cascade", "flat"], features="extended").metrics
    """
    planned = plan(corpus, models, features, **options)
    settings = planned.settings

    def work(folder: Path) -> dict[str, Any]:
        datasets, results = planned.datasets(), []
        for entry in planned.entries:
            data = datasets[entry.features]
            if data.protocol.withheld:
                raise VoxError(f"there is nothing honest to compare: {data.protocol.withheld}")
            result, model = cross_validate(entry, data, data.labels(layers_of(entry.model, data.task)), settings)
            if entry.model == "majority":  # a constant has no file
                del result.summary["cost"]
            else:
                info = describe_model(model, entry.features, data.features, data.task, {})
                result.summary["cost"] |= cost(build(model, data.features, info), model)
            if settings.across:
                result.summary["across"] = cross_corpora(entry, data, result, settings)
            results.append(result)
        return record("compare", data, results, settings, folder, list(datasets))

    return write_run(work, output, overwrite=overwrite, report=report)
