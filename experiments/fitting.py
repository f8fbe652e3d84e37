"""`fit`: cross-validate one model, train it on everything, and keep it."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ..audio.windows import CLEAN
from ..corpora import roles
from ..corpora.provenance import heard
from ..datasets.dataset import Dataset
from ..datasets.settings import Settings, Sources
from ..datasets.tables import FeatureTable, recipe, write_table
from ..edge.model import Model
from ..export.cost import cost
from ..export.guard import check_training
from ..export.joining import describe_model
from ..export.parity import CHECKED_CLIPS, checked_export
from ..features.sets import SMILE_SETS, SMILE_TERMS, ColumnFeatures, GraphFeatures
from ..hierarchy import CascadeClassifier
from ..hierarchy.models import layers_of
from ..hierarchy.rivals import RIVALS
from ..hierarchy.state import save_state
from ..support.errors import VoxError
from ..support.parallel import run_all
from .adapting import adapt
from .crossval import cross_validate
from .entries import Entry, plan
from .evaluation import as_model
from .records import record
from .run import Run
from .run_folder import Reporter, write_run
from .training import fit_model


def fit(
    corpus: Sources,
    output: str | Path | None = None,
    *,
    model: str | None = None,
    features: str | None = None,
    start_from: str | Path | Model | Run | None = None,
    overwrite: bool = False,
    report: Reporter | None = None,
    **options: Any,
) -> Run:
    """Cross-validate a model, then train it on everything.

    Parameters
    ----------
    corpus : path, DataFrame, or a list of them
        Folders, manifests or feature tables. A DataFrame has a manifest's columns.
    output : path, optional
        The run folder to write. Without it the run is in a temporary folder, which lasts until the program ends.
    model, features : str
        As on the command line, such as "flat" and "extended". The defaults are "cascade" and "classic".
    start_from : path, Model or Run, optional
        `--from`: a model that keeps what it knows, with its task and features, and learns the difference.
    overwrite : bool
        Replace a run that is already at `output`.
    report : callable, optional
        Called with the run and the path of its page before the folder appears.
    **options
        The command's other options, such as `task="emotion"`, `background="rides/"`, `seed=1` or `jobs=2`.
        `--no-augment` is `augment=False`, and `--column` is `columns={"label": "Verdict"}`.

    Returns
    -------
    Run
        `load_model(run.folder)` gives its model.

    Examples
    --------
    >>> fit("recordings/", "runs/cabin", features="extended").metrics
    """
    if start_from is not None:
        adapting = partial(adapt, as_model(start_from), corpus, **options | {"model": model, "features": features})
        return write_run(adapting, output, overwrite=overwrite, report=report)
    planned = plan(corpus, model or "cascade", features, **options)
    entry = planned.only_entry("fit")
    if entry.model in RIVALS:
        raise VoxError(f"{entry.model} is a yardstick for compare; fit trains the SVMs and the networks.")
    if planned.settings.trials or planned.settings.normalise_speakers:
        raise VoxError(
            "trials and normalise are for compare. To fit with tuned settings, use the task that tune writes."
        )

    def work(folder: Path) -> dict[str, Any]:
        return _fit(entry, planned.datasets()[entry.features], planned.settings, folder)

    return write_run(work, output, overwrite=overwrite, report=report)


def _fit(entry: Entry, data: Dataset, settings: Settings, folder: Path) -> dict[str, Any]:
    task, learnt, clean = data.task, data.learnt, data.tests[CLEAN]
    labels = data.labels(layers_of(entry.model, task))
    train = partial(fit_model, entry, settings=settings)
    (estimator,) = run_all(train, [data.training_set(labels)], jobs=1, what="training")

    # A network chooses its checkpoint on the dev rows, so it has heard them too.
    used = data.rows[data.rows["role"] != roles.TEST] if entry.is_network else learnt
    known = heard(used, tuned=task.tuned, noise=data.noise_digests)
    known["recordings"] = sorted({*known["recordings"], *data.borrowed.get("recordings", ())})
    trained_on = data.summary(learnt) | known | {"model": entry.model}
    if entry.features in SMILE_SETS:
        trained_on["licence"] = SMILE_TERMS
    if isinstance(data.features, ColumnFeatures):
        trained_on["columns"] = list(data.names)
    info = describe_model(estimator, entry.features, data.features, task, trained_on)
    model, parity = checked_export(estimator, data.features, info, values=clean.values)
    if task.ordinary:
        episodes = clean.of(learnt.index[learnt["class"] != task.ordinary])
        check_training(info, learnt["class"], episodes, estimator)
    results = [] if data.protocol.withheld else [cross_validate(entry, data, labels, settings, final=estimator)[0]]
    for result in results:
        result.summary["cost"] |= cost(model, estimator)

    (folder / "model.onnx").write_bytes(model.graph)
    if isinstance(data.features, GraphFeatures):
        (folder / "frontend.onnx").write_bytes(data.features.graph)
    if isinstance(estimator, CascadeClassifier):
        save_state(estimator, folder)
        rows = data.rows.drop(columns=["class", "unit", "source", "person"])
        made = recipe(entry.features, task, settings.reading.channel)
        write_table(FeatureTable(rows, clean, list(data.names), made, list(data.skipped)), folder / "features.parquet")
    else:
        estimator.save(folder)
    paths = learnt["path"].unique()
    kept = entry._asdict() | {"metadata": asdict(info), "parity": parity, "heard": known, "bytes": len(model.graph)}
    kept["checked_on"] = paths[:: len(paths) // CHECKED_CLIPS + 1].tolist()
    return record("fit", data, results, settings, folder, [entry.features]) | {"model": kept}
