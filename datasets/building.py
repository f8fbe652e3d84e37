"""Sources to datasets: read the labels, plan, go through the audio once, and settle the protocol."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..audio.augment import Augmenter
from ..audio.staging import PER_SCREAM
from ..audio.windows import CLEAN, TIMELINE, Windows
from ..corpora import roles
from ..corpora.people import identity
from ..corpora.provenance import has_heard
from ..edge.model import Model
from ..features.sets import ColumnFeatures, FeatureSet
from ..features.spectrograms import Spectrogram
from ..support.errors import VoxError, listed, notice
from ..support.spelling import key, plain
from . import planning, protocol, stretches
from .borrowing import find_teacher, label_missing
from .dataset import COPIES, LOOKALIKE, Dataset
from .extraction import Extracted, Take, extract
from .generating import generate
from .settings import Settings, Source
from .sources import Gathered, gather, note_unused_columns, own_columns, stored_windows

_BORROWED, _SLIDING = "borrowed layers", "sliding windows"


def build(
    sources: Sequence[Source], sets: Mapping[str, FeatureSet], settings: Settings, *, tuning: bool = False
) -> dict[str, Dataset]:
    """A dataset for each feature set, all with the same rows and folds. `tuning` needs nothing for testing."""
    task, gathered = settings.task, gather(sources, settings, sets)
    rows = protocol.follow_split(gathered.rows, settings, tuning=tuning)
    rows = protocol.drop_unmatched(rows, _classes(rows))
    if unlabelled := (rows["class"] == "").sum():
        notice(f"{unlabelled} rows have no label. They train only the layers that they have labels for.")
    if unknown := [name for name in task.weights if plain(name) not in set(rows["corpus"].map(plain))]:
        notice(f"the task weighs {listed(unknown)}, but the corpora are {listed(rows['corpus'].unique())}.")
    is_held_out = rows["part"].isin([roles.TEST, roles.DEV]).any()
    scored = (rows["part"] == roles.TEST) | (not is_held_out)
    teacher = find_teacher(rows, list(sets), settings)
    asked = teacher if teacher and teacher.missing else None
    extra = {_BORROWED: Take(asked.model, settings.cut, rows["part"] != roles.BACKGROUND)} if asked else {}
    found, names, augmenter = _listen(gathered._replace(rows=rows), sets, settings, scored & (not tuning), extra)

    rows = found.rows.assign(role=found.rows["part"]).drop(columns="part")
    folding = protocol.corpus_out if settings.across else protocol.cross_validation
    rows, rules = (protocol.held_out if is_held_out else folding)(rows, settings)
    tested = rows[rows["fold"] != roles.TRAIN_ONLY]
    if settings.normalise_speakers:
        if (rows["speaker"] == "").any():
            raise VoxError("--normalise speaker needs a speaker for every row.")
        rules = replace(rules, marks=[*rules.marks, "features normalised per speaker, test speakers included"])
    if task.tuned and has_heard(task.tuned.model_dump(), tested):
        advice = "For an honest figure, run compare --trials N with the original task."
        reason = f"the task {task.name} was tuned on these speakers, so cross-validating on them would flatter it."
        rules = replace(rules, withheld=f"{reason} {advice}")
    if asked:
        rows = label_missing(rows, asked, found.windows[_BORROWED])
        rules = replace(rules, notes=[*rules.notes, f"Model-labelled layers: {', '.join(asked.missing)}."])
    if teacher and has_heard(teacher.model.info.trained_on, tested):
        rules = replace(rules, withheld=f"{settings.layers_from}, which supplies layers, was trained on this corpus.")
        # The same voice with a class and without one would spoil the calibration.
        teacher = teacher._replace(lent={})
    if teacher and teacher.lent:
        rules = replace(rules, notes=[*rules.notes, "The cascade's layers also learnt from the rows of --layers-from."])

    classes = _classes(found.rows)
    noise_digests = planning.noise_digests(augmenter, rows, settings) if augmenter else ()
    datasets = {}
    for name, features in sets.items():
        tests = _windows_of(name, found)
        copies = tests.pop(COPIES, tests[CLEAN].of([]))
        generated = {what: tests.pop(what) for what in (LOOKALIKE, *PER_SCREAM) if what in tests}
        if settings.normalise_speakers:
            copies = _per_speaker(copies, tests[CLEAN], rows)
            generated = {what: _per_speaker(own, tests[CLEAN], rows) for what, own in generated.items()}
            tests = {cut: _per_speaker(windows, windows, rows) for cut, windows in tests.items() if cut != TIMELINE}
        elif augmenter and task.ordinary and "noise" in augmenter.effects:
            for what, alone in generate(augmenter, features, len(copies.row), settings).items():
                generated[what] = Windows.join([alone, generated[what]]) if what in generated else alone
        lent = teacher.lent.get(name) if teacher and not settings.normalise_speakers else None
        datasets[name] = Dataset(
            task,
            features,
            names[name],
            rows,
            classes,
            rules,
            tests,
            copies,
            generated,
            skipped=found.skipped,
            agreement=gathered.agreement,
            noise_digests=noise_digests,
            lent=lent,
            borrowed=teacher.model.info.trained_on if teacher and lent else {},
        )
    return datasets


def build_for_model(model: Model, settings: Settings) -> Dataset:
    """The corpora of `settings.test`, with a stored model's scores as the values."""
    gathered, info = gather([], settings, [model.info.features]), model.info
    spelt = gathered.rows["class"].map(key).map({key(name): name for name in info.classes}).fillna("")
    rows = protocol.follow_split(gathered.rows.assign(**{"class": spelt}), settings, tuning=False)
    gathered = gathered._replace(rows=protocol.drop_unmatched(rows, info.classes))
    if isinstance(model.front_end, ColumnFeatures):
        windows, _ = own_columns(gathered, info.features, info.trained_on["columns"])
        found = Extracted(gathered.rows, {("", CLEAN): windows._replace(values=model.run(windows.values))}, [])
    else:
        everything = pd.Series(True, gathered.rows.index)
        found, _, _ = _listen(gathered, {"": model}, replace(settings, augment=False), everything, {})
    rows, rules = protocol.stored_model(found.rows.assign(role=roles.TEST).drop(columns="part"), model)
    tests = _windows_of("", found)
    nothing, facts = tests[CLEAN].of([]), (found.skipped, gathered.agreement)
    return Dataset(settings.task, model, {}, rows, info.classes, rules, tests, nothing, {}, *facts)


def build_for_adapting(
    model: Model, features: FeatureSet, sources: Sequence[Source], settings: Settings
) -> tuple[Dataset, Windows, stretches.Parting]:
    """A corpus of any size in a stored model's classes; the windows to learn from, as `detect` slides; the folds."""
    info, gathered = model.info, gather(sources, settings, [model.info.features])
    spelt = gathered.rows["class"].map(key).map({key(name): name for name in info.classes})
    if len(others := gathered.rows[spelt.isna() & (gathered.rows["class"] != "")]):
        row = others.iloc[0]
        raise VoxError(f'{row["origin"]}: the model has no class "{row["label"]}". It has: {listed(info.classes)}.')
    rows = protocol.follow_split(gathered.rows.assign(**{"class": spelt})[spelt.notna()], settings, tuning=False)
    # False alarms alone are enough to learn from, so here background is scored like any other row.
    rows["part"] = rows["part"].replace(roles.BACKGROUND, roles.EXAMPLE)
    is_held_out, learnt = (rows["part"] == roles.TEST).any(), rows["part"] == roles.EXAMPLE
    sliding = replace(settings.cut, hop_s=info.window_s and min(info.hop_s, info.window_s))
    extra = {} if isinstance(features, ColumnFeatures) else {_SLIDING: Take(features, sliding, learnt)}
    scored = (rows["part"] == roles.TEST) | (not is_held_out)
    found, _, _ = _listen(gathered._replace(rows=rows), {info.features: features}, settings, scored, extra)
    rows, tests = found.rows.assign(role=found.rows["part"]).drop(columns="part"), _windows_of(info.features, found)
    if is_held_out:
        rows, rules = protocol.held_out(rows, settings)
        parting = stretches.Parting(rows["fold"])
    else:
        rows, rules, parting = stretches.part(rows, info.ordinary, seed=settings.seed)
    nothing, facts = tests[CLEAN].of([]), (found.skipped, gathered.agreement)
    data = Dataset(settings.task, features, {}, rows, info.classes, rules, tests, nothing, {}, *facts)
    return data, found.windows.get(_SLIDING, tests[CLEAN].of(data.learnt.index)), parting


def _classes(rows: pd.DataFrame) -> list[str]:
    classes = sorted(set(rows["class"][rows["part"].isin([roles.EXAMPLE, roles.BACKGROUND])]) - {""})
    if len(classes) < 2:
        raise VoxError(
            f"{rows['corpus'].iloc[0]}: has one class only ({listed(classes)}); training needs two or more. "
            "To correct a model with it, use fit --from."
        )
    return classes


def _listen(
    gathered: Gathered, sets: Mapping[str, FeatureSet], settings: Settings, scored: pd.Series, extra: Mapping[str, Take]
) -> tuple[Extracted, dict[str, Mapping[str, str]], Augmenter | None]:
    """The one pass over the recordings. Windows are keyed by (feature set, cut)."""
    rows, given = gathered.rows, {}
    names: dict[str, Mapping[str, str]] = {name: getattr(features, "groups", {}) for name, features in sets.items()}
    for name in (name for name, features in sets.items() if isinstance(features, ColumnFeatures)):
        windows, columns = own_columns(gathered, name)
        given[name], names[name] = [windows], dict.fromkeys(columns, name)
    note_unused_columns(rows, [*(layer.name for layer in settings.task.layers), *(n for s in given for n in names[s])])
    cuts, augmenter = {}, None
    if not given:
        needs_lengths = settings.task.ordinary or settings.augment
        seconds = planning.recording_seconds(rows) if needs_lengths else rows["recording_s"]
        cuts = planning.testing_cuts(rows, seconds, scored, settings)
        if augmenter := planning.make_augmenter(rows, seconds, settings):
            cuts |= planning.training_cuts(rows, seconds, augmenter, settings)
    elif settings.conditions or settings.noise:
        raise VoxError("--conditions and --noise alter the audio, so they cannot go with features from columns.")
    elif settings.augment and settings.task.augment.copies:
        notice("features from columns cannot be computed for altered copies, so no model here trains on any.")
    vectors = [name for name, own in sets.items() if name not in given and not isinstance(own, Spectrogram | Model)]
    given |= {name: stored_windows(gathered, name, settings) for name in vectors[:1]}

    takes: dict[Hashable, Take] = {**extra}  # type: ignore[dict-item]
    for name, features in sets.items():
        have = [row for windows in given.get(name, ()) for row in windows.row]
        takes[name, CLEAN] = Take(features, settings.cut, pd.Series(~rows.index.isin(have), rows.index))
        takes |= {(name, cut): Take(features, *wanted) for cut, wanted in cuts.items()}
    if gone := planning.gone(rows[pd.concat([take.rows for take in takes.values()], axis=1).any(axis=1)]):
        raise VoxError(
            f"{gone[0]}: is gone ({len(gone)} in all), and this run needs the recordings, not only their features. "
            "Put them back" + (", or pass --no-augment for a model that will fail in noise." if augmenter else ".")
        )
    found = extract(rows, takes, settings.reading)
    for name, stored in given.items():
        fresh = [found.windows[name, CLEAN]] if (name, CLEAN) in found.windows else []
        found.windows[name, CLEAN] = Windows.join([*stored, *fresh]).of(found.rows.index)
    earlier = [message for table in gathered.tables.values() for message in table.skipped]
    return found._replace(skipped=earlier + found.skipped), names, augmenter


def _windows_of(name: str, found: Extracted) -> dict[str, Windows]:
    own = {take[1]: windows for take, windows in found.windows.items() if isinstance(take, tuple) and take[0] == name}
    return {CLEAN: own.pop(CLEAN)} | own


def _per_speaker(windows: Windows, reference: Windows, rows: pd.DataFrame) -> Windows:
    """Z-scores by each speaker's own statistics, as much of the literature does."""
    who = rows["person"].map(identity)
    by_speaker, speakers = pd.DataFrame(reference.values).groupby(who[reference.row].to_numpy()), who[windows.row]
    mean, deviation = by_speaker.mean().loc[speakers].to_numpy(), by_speaker.std(ddof=0).loc[speakers].to_numpy()
    return windows._replace(values=((windows.values - mean) / (deviation + 1e-6)).astype(np.float32))
