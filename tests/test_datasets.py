"""What goes into a dataset: one pass over the audio, own features, weights, and where noise stands."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from conftest import cli, refusal

from voxcascade.audio.decoding import Recording
from voxcascade.configs import VoxError
from voxcascade.experiments import compare, evaluate, fit, tune
from voxcascade.experiments.entries import plan
from voxcascade.hierarchy.rivals import Rival


def training_set(corpus, **options):
    data = plan(corpus, "cascade", None, **options).datasets()["classic"]
    return data.training_set(data.labels(data.task.layers))


def test_each_recording_is_decoded_once(rows, ride, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXCASCADE_CACHE", str(tmp_path))
    passes, decode = Counter(), Recording.native_blocks
    monkeypatch.setattr(Recording, "native_blocks", lambda self: passes.update([self.path]) or decode(self))
    timed = rows[::3].drop(columns="gender").assign(start=0.1, end=1.4)
    run = fit(timed, conditions="road:0,gain:-20", background=ride, layers_from="starter")
    assert (len(passes), set(passes.values())) == (25, {1})
    assert (len(run.events), len(run.breakdown.query("by == 'condition'"))) == (1, 2)


@pytest.fixture
def embedded(rows):
    """The audio is never opened, so it need not exist."""
    values = pd.get_dummies(rows["emotion"]).to_numpy() + np.random.default_rng(0).normal(0, 0.1, (len(rows), 4))
    return rows.assign(file=rows["file"] + ".gone", **{f"Emb_{n}": values[:, n] for n in range(4)})


def test_a_users_own_columns_are_features_in_every_verb(embedded, tmp_path):
    options = {"task": "emotion", "features": "columns:Emb_*"}
    assert compare(embedded, models="cascade,knn", **options).metrics["uar"].tolist() == [1, 1]
    assert tune(embedded, trials=1, **options).record["search"]["features"] == "columns:Emb_*"
    run = fit(embedded, features="columns:Emb_*")
    assert evaluate(run, embedded.iloc[:, ::-1]).metrics["uar"][0] == 1
    assert fit(run.folder / "features.parquet").metrics.equals(run.metrics)
    cli("export", run.folder, "-o", tmp_path / "m.onnx")
    assert "from a table" in refusal("predict", tmp_path / "m.onnx", embedded["file"][0].removesuffix(".gone"))


def test_columns_that_are_unused_missing_or_not_numbers_are_named(rows, embedded, caplog):
    compare(embedded.assign(file=rows["file"]), task="emotion", models="flat")
    assert "not used: Emb_0, Emb_1" in caplog.text
    with pytest.raises(VoxError, match=r"has no column x\*.*Emb_0"):
        fit(embedded, features="columns:x*")
    with pytest.raises(VoxError, match='row 4: "Emb_1" must be a number'):
        fit(embedded.assign(Emb_1=embedded["Emb_1"].mask(embedded.index == 2)), features="columns:Emb_*")


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_stored_features_are_matched_by_name(manifest, tmp_path, suffix):
    cli("extract", manifest, "-o", tmp_path / "t.parquet")
    table, path = pd.read_parquet(tmp_path / "t.parquet").sort_index(axis=1).assign(mine=1.5), tmp_path / f"s{suffix}"
    table.to_csv(path, index=False) if suffix == ".csv" else table.to_parquet(path)
    first, second = (fit(own, augment=False).folder / "model.onnx" for own in (tmp_path / "t.parquet", path))
    assert first.read_bytes() == second.read_bytes()
    table.drop(columns="f0_track_min").to_parquet(tmp_path / "t.parquet")
    assert "lacks the feature f0_track_min" in refusal("fit", tmp_path / "t.parquet", "-o", tmp_path / "run")


def test_joined_corpora_weigh_the_same_unless_the_task_says_otherwise(rows, tmp_path):
    corpora = [rows[:12].assign(corpus="small"), rows[12:].assign(corpus="large")]
    weight = training_set(corpora, task="emotion").weight
    assert (weight[:12].sum(), weight[12:].sum()) == pytest.approx((36, 36))
    (tmp_path / "t.toml").write_text('extends = "emotion"\nweights.large = 3')
    weight = training_set(corpora, task=tmp_path / "t.toml").weight
    assert (weight[:12].sum(), weight[12:].sum()) == pytest.approx((18, 54))


@pytest.mark.parametrize("name", ["knn", "bayes", "forest"])
def test_rivals_follow_the_weights(name):
    x = np.random.default_rng(0).normal(size=(400, 1))
    trusted = np.arange(400) % 2 == 0
    y = (x[:, 0] > 0) == trusted
    p = Rival(name, {}, seed=0).fit(x, y, sample_weight=np.where(trusted, 1, 0.01)).predict_proba(x)
    assert ((p[:, 1] > 0.5) == (x[:, 0] > 0)).mean() > 0.85


def test_noise_stands_under_other_sounds_and_the_report_draws_the_tasks_order(rows, tmp_path):
    layers = {"kind": '["speech", "scream", "other"]', "gender": '["female", "male"]'}
    text = "".join(f'[[layers]]\nname = "{name}"\nbranches = {branches}\n' for name, branches in layers.items())
    (tmp_path / "t.toml").write_text(f'extends = "violence"\naugment.copies = 1\n{text}')
    rows = rows.assign(kind=np.where(rows["file"].str.endswith("anger_1.wav"), "scream", "speech"))
    train = training_set(rows, task=tmp_path / "t.toml")
    assert train.layers[train.is_background].drop_duplicates().to_numpy().tolist() == [["other", None]]
    rows.to_csv(tmp_path / "m.csv", index=False)
    done = cli("fit", tmp_path / "m.csv", "--task", tmp_path / "t.toml", "--json", "-o", tmp_path / "run")
    tree = json.loads(done.stdout)["results"][0]["tree"]
    assert [(node["layer"], node["path"]) for node in tree] == [("kind", {})] + [
        (layer, {"kind": "speech"}) for layer in ("gender", "class")
    ]
    assert (tmp_path / "run/report.html").read_text().count('class="box"') == 3


def test_a_corpus_of_one_gender_drops_that_layer(rows, caplog):
    run = fit(rows[rows["gender"] == "male"], task="emotion")
    assert list(run.record["results"][0]["layers"]) == ["excitement", "class"]
    assert "gender layer is left out" in caplog.text


def test_a_run_shows_briefly_and_its_tables_are_tidy(rows):
    run = compare(rows.assign(corpus="<b>mine"), task="emotion")
    assert len(repr(run)) < 600
    assert "&lt;b&gt;mine" in run._repr_html_()
    assert run.metrics["model"].tolist() == ["cascade", "flat"]
    assert (run.metrics["uar_low"] <= run.metrics["uar"]).all()
    assert len(run.breakdown.query("by == 'speaker'")) == 2 * 6
