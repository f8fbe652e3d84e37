"""Nothing from a test fold reaches training."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import write
from hypothesis import given
from hypothesis import strategies as st

from voxcascade.configs import VoxError, load_task
from voxcascade.corpora import folds, people
from voxcascade.corpora.table import join_tables
from voxcascade.experiments import compare, crossval, search
from voxcascade.experiments.entries import plan
from voxcascade.hierarchy import CascadeClassifier


def table(**columns):
    rows = join_tables([pd.DataFrame(columns)])
    rows = rows.assign(**{"class": "a", "path": columns.get("path", rows.index.astype(str))})
    rows = rows.assign(person=people.name_people(rows))
    return rows.assign(unit=people.find_units(rows))


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 300), st.integers(0, 300)), min_size=30, max_size=60))
def test_speakers_recordings_and_duplicates_are_never_split(cells):
    cells += [(900 + n, 900 + n, 900 + n) for n in range(3)]
    rows = table(**dict(zip(("speaker", "path", "digest"), np.transpose(cells).astype(str), strict=True)))
    rows["fold"] = folds.make_folds(rows, seed=0)[0]
    assert rows["fold"].nunique() == (rows["unit"].nunique() if rows["unit"].nunique() <= 12 else 5)
    for column in ("speaker", "path", "digest"):
        assert rows.groupby(column)["fold"].nunique().max() == 1


def test_a_fold_column_is_followed_but_may_not_split_a_speaker_or_recording():
    assert list(folds.make_folds(table(speaker=list("aabc"), fold=list("1122")), seed=0)[0]) == list("1122")
    split = table(speaker=["03", "3", "b", "b"], fold=list("1222"))
    with pytest.raises(VoxError, match="speaker 03 in several folds"):
        folds.make_folds(split, seed=0)
    assert list(folds.make_folds(split, seed=0, allow_overlap=True)[0]) == list("1222")
    with pytest.raises(VoxError, match="in different folds"):
        folds.make_folds(table(path=list("xxy"), fold=list("122")), seed=0, allow_overlap=True)
    assert list(folds.make_folds(table(digest=list("xxy"), fold=list("122")), seed=0)[0]) == list("112")


def dataset(source, **options):
    planned = plan(source, "cascade", "classic", **options)
    data = planned.datasets()["classic"]
    return data, data.labels(data.task.layers), planned


def test_no_speaker_is_on_both_sides_of_any_outer_tuning_or_calibration_fold(manifest, monkeypatch):
    """Speakers are recognised from the feature rows that the estimator really receives."""
    task = load_task("violence")
    task = task.model_copy(update={"augment": task.augment.model_copy(update={"copies": 1})})
    data, layers, planned = dataset(manifest, task=task, trials=2)
    speakers = data.rows["speaker"]
    owner = {
        v.tobytes(): speakers.get(row)
        for w in (data.tests["clean"], data.copies, *data.generated.values())
        for row, v in zip(w.row, w.values, strict=True)
    }
    real_fit, real_predict, checks = CascadeClassifier.fit, crossval.predict, []

    def fit(self, X, y, **options):
        real_fit(self, X, y, **options)
        who = pd.Series([owner[row.tobytes()] for row in X])
        assert pd.Series(self.inner_folds_).groupby(who).nunique().max() == 1
        self.heard = set(who.dropna())
        return self

    def predict(model, values, *rest, **options):
        checks.append(len(model.heard))
        assert not model.heard & {owner[row.tobytes()] for row in values}
        return real_predict(model, values, *rest, **options)

    monkeypatch.setattr(CascadeClassifier, "fit", fit)
    monkeypatch.setattr(crossval, "predict", predict)
    monkeypatch.setattr(search, "predict", predict)
    crossval.cross_validate(planned.entries[0], data, layers, planned.settings)
    assert set(checks) == {3, 4, 5}


def test_spoiling_a_test_fold_does_not_change_what_is_trained_for_it(manifest):
    data, layers, _ = dataset(manifest)
    tested, before = data.rows.index[data.rows["fold"] == "1"], data.training_set(layers, without="1")

    def spoilt(windows):
        return windows._replace(values=np.where(np.isin(windows.row, tested)[:, None], np.nan, windows.values))

    with pytest.raises(ValueError, match="read-only"):
        data.copies.values[0] = 0
    clean = {"clean": spoilt(data.tests["clean"])}
    generated = {what: spoilt(windows) for what, windows in data.generated.items()}
    data = replace(data, tests=clean, copies=spoilt(data.copies), generated=generated)
    np.testing.assert_array_equal(data.training_set(layers, without="1").values, before.values)
    assert before.is_copy.sum() > 5 * (~before.is_copy).sum()
    assert np.isnan(data.training_set(layers, without="2").values).any()


def test_shuffled_labels_give_chance(data):
    frame = pd.read_csv(data / "emodb/manifest.csv", dtype=str)
    frame = frame.assign(
        file=[data / "emodb" / name for name in frame["file"]],
        emotion=np.random.default_rng(0).permutation(frame["emotion"]),
    )
    for result in compare(frame, task="emotion").record["results"]:
        assert result["clips"]["uar"] == pytest.approx(1 / 7, abs=0.05)
        assert result["clips"]["auc"] == pytest.approx(0.5, abs=0.07)


def test_noise_that_is_tested_on_cannot_be_trained_on(manifest, tmp_path):
    noise = write(tmp_path / "noise/hum.wav")
    copy = shutil.copy(noise, tmp_path / "other.wav")
    for clash in ({"conditions": f"{copy}:0"}, {"background": [str(copy)]}):
        with pytest.raises(VoxError, match="also tested on"):
            dataset(manifest, noise=noise.parent, **clash)


def test_background_is_held_out_by_recording_and_scored_apart(manifest, tmp_path):
    for number in range(6):
        write(tmp_path / f"rides/{number}.wav", np.random.default_rng(number).normal(0, 0.05, 7 * 16_000))
    run = compare(manifest, models="cascade", background=tmp_path / "rides", augment=False)
    (result,) = run.record["results"]
    alarms = result["background"]["events"]["violent"]
    assert (result["clips"]["count"], result["background"]["flagged"], alarms["false_alarms"]) == (72, 0, 0)
    assert alarms["other_hours"] == pytest.approx(6 * 7 / 3600)
    windows = run.scores("windows").query("not counted")
    assert len(windows) == 18
    assert windows.groupby("file")["fold"].nunique().tolist() == [1] * 6
    assert windows["fold"].nunique() == 6
