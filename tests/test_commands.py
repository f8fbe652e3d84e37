import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from conftest import RATE, cache_bytes, cli, command, refusal, rows_of, speech, write

from voxcascade.audio import voices
from voxcascade.configs import VoxError
from voxcascade.corpora import read_audio
from voxcascade.datasets.tables import read_table
from voxcascade.edge import load_model
from voxcascade.experiments import exporting, load_run
from voxcascade.experiments.run_folder import writing
from voxcascade.hierarchy import CascadeClassifier


def edited(manifest, folder, change):
    rows = pd.read_csv(manifest)
    change(rows.assign(file=[manifest.parent / name for name in rows["file"]])).to_csv(
        folder / "edited.csv", index=False
    )
    return folder / "edited.csv"


def record(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def test_the_main_job_on_real_speech(data, emodb_run, tmp_path):
    (result,) = load_run(emodb_run).record["results"]
    assert result["clips"]["auc"] > 0.945
    assert min(own["uar"] for own in result["conditions"].values()) > 0.86
    cli("export", emodb_run, "-o", tmp_path / "cascade.onnx")
    assert (tmp_path / "cascade.onnx").stat().st_size < 1_000_000
    rows = pd.DataFrame(rows_of(cli("predict", tmp_path / "cascade.onnx", data / "ravdess/Actor_01").stdout))
    assert list(rows) == ["file", "predicted", "p_non_violent", "p_violent"]
    angry, p = rows["file"].str.contains("03-01-05-"), rows["p_violent"].astype(float)
    assert p[angry].mean() > p[~angry].mean() + 0.1


def test_the_file_keeps_its_contract(run):
    model = onnx.load(run / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [entry.domain for entry in model.opset_import] == [""]
    session = onnxruntime.InferenceSession(run / "model.onnx")
    assert [port.name for port in session.get_outputs()] == [
        "label",
        "probabilities",
        "p_gender",
        "p_excitement",
        "novelty",
    ]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["non_violent", "violent"]
    label, p = session.run(
        ["label", "probabilities"], {"audio": np.stack([speech("anger"), speech("sadness"), 0 * speech()])}
    )
    assert (label.dtype, label.tolist(), p[2].tolist()) == (np.int64, [1, 0, 0], [1, 0])
    assert session.run(["probabilities"], {"audio": np.ones((1, 1), "f")})[0].sum() == pytest.approx(1)


def test_predictions_have_the_stated_columns_and_pool_the_windows(run):
    table, windows = pd.read_csv(run / "predictions.csv"), load_run(run).scores("windows")
    assert list(table) == "file start end speaker fold features model label predicted p_non_violent p_violent".split()
    assert len(table) == 72 < len(windows)
    np.testing.assert_allclose(table["p_violent"], windows.groupby("row")["p_violent"].mean(), atol=1e-8)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_a_feature_table_and_any_jobs_give_the_same_run(run, manifest, tmp_path, suffix):
    cold = {"env": os.environ | {"VOXCASCADE_CACHE": str(tmp_path / "cache")}} if suffix == ".csv" else {}
    cli("extract", manifest, "-o", tmp_path / f"t{suffix}", "--jobs", 1, **cold)
    cli("fit", tmp_path / f"t{suffix}", "--jobs", 1 if cold else 3, "-o", tmp_path / "run", **cold)
    for name in ("predictions.csv", "model.onnx"):
        assert (tmp_path / "run" / name).read_bytes() == (run / name).read_bytes()


def test_a_table_must_suit_the_task_and_keep_its_recordings(manifest, tmp_path):
    corpus, out = shutil.copytree(manifest.parent, tmp_path / "corpus"), ["-o", tmp_path / "run"]
    cli("extract", corpus, "-o", tmp_path / "t.parquet")
    assert "window" in refusal("fit", tmp_path / "t.parquet", "--task", "emotion", *out)
    write(corpus / "synthetic_01_anger_1.wav", speech(seconds=3.4))
    assert "has changed" in refusal("fit", tmp_path / "t.parquet", *out)
    shutil.rmtree(corpus)
    assert "--no-augment" in refusal("fit", tmp_path / "t.parquet", *out)
    cli("fit", tmp_path / "t.parquet", "--no-augment", *out)
    cli("export", tmp_path / "run", "-o", tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == (tmp_path / "run/model.onnx").read_bytes()


def test_segments_and_the_cache_follow_the_content(tmp_path):
    from voxcascade.features import FeatureExtractor

    (tmp_path / "m.csv").write_text("file,start,end\na.wav,31,35\na.wav,2,4\na.wav,39,45\na.wav,50,51\n")
    for seed in (1, 2):
        path = write(tmp_path / "a.wav", np.resize(speech(seconds=7, seed=seed), 40 * RATE))
        done = cli("extract", tmp_path / "m.csv", "-o", tmp_path / "t.parquet")
        windows, sound = read_table(tmp_path / "t.parquet").windows, read_audio(path)
        spans = [(31, 34), (32, 35), (2, 4), (39, 40)]
        assert list(zip(windows.start, windows.end, strict=True)) == spans
        np.testing.assert_array_equal(
            windows.values,
            FeatureExtractor(subtract_noise=True).transform([sound[a * RATE : b * RATE] for a, b in spans]),
        )
        assert "row 4: the segment ends at 45 s" in done.stderr
        assert "row 5: the segment at 50 s is outside" in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="file"), 'no "file" column'),
        (lambda rows: rows[rows["emotion"] == "anger"], "one class only"),
        (lambda rows: rows[rows["speaker"] < "synthetic_03"], "3 or more speakers"),
        (lambda rows: rows.assign(fold=rows.index % 2), "--allow-speaker-overlap"),
        (lambda rows: rows.assign(file=rows.index.astype(str) + "gone.wav"), "gone.wav: no such file"),
    ],
)
def test_a_faulty_corpus_gets_one_line_and_leaves_nothing(manifest, tmp_path, change, message):
    assert message in refusal("fit", edited(manifest, tmp_path, change), "-o", tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["edited.csv"]


def test_a_bad_recording_is_skipped_and_counted_unless_strict(run, manifest, tmp_path):
    (tmp_path / "bad.wav").write_text("no sound")
    corpus = edited(manifest, tmp_path, lambda rows: rows.assign(file=[tmp_path / "bad.wav", *rows["file"][1:]]))
    assert "bad.wav" in refusal("fit", corpus, "--strict", "-o", tmp_path / "run")
    found = record("fit", corpus, "--flat", "--no-augment", "-o", tmp_path / "run")
    assert (len(found["skipped"]), found["results"][0]["clips"]["count"]) == (1, 71)
    assert "bad.wav" in refusal("predict", run, tmp_path / "bad.wav")
    write(tmp_path / "=good.wav")
    assert [row["file"] for row in rows_of(cli("predict", run, ".", ok=False, cwd=tmp_path).stdout)] == ["'=good.wav"]


def test_long_audio_is_refused_where_it_would_be_scored_as_one(run, tmp_path):
    path = write(tmp_path / "long.wav", np.resize(speech(), 61 * RATE))
    assert "detect" in refusal("predict", run, path)
    assert "60 s" in refusal("extract", path, "--task", "emotion", "-o", tmp_path / "t.csv")


def test_nothing_is_overwritten_unasked_or_half_written(run, manifest, tmp_path):
    assert "--overwrite" in refusal("fit", manifest, "-o", run)
    assert "not a run folder" in refusal("fit", manifest, "-o", manifest.parent, "--overwrite")
    assert "not a feature table" in refusal("extract", manifest, "-o", manifest)
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "notes.txt").write_text("mine")
    with pytest.raises(OSError, match="full"), writing(copy, overwrite=True) as draft:
        (draft / "run.json").touch()
        raise OSError("the disk is full")
    assert (copy / "run.json").read_bytes() == (run / "run.json").read_bytes()
    cli("compare", manifest, "--no-augment", "-o", copy, "--overwrite")
    assert ((copy / "notes.txt").exists(), (copy / "model.onnx").exists(), list(tmp_path.iterdir())) == (
        True,
        False,
        [copy],
    )


def test_a_killed_fit_leaves_no_run_and_the_rerun_gives_the_same(run, manifest, tmp_path):
    environment = os.environ | {"VOXCASCADE_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen(command("fit", manifest, "-o", tmp_path / "run"), env=environment) as process:
        while process.poll() is None and cache_bytes(tmp_path / "cache") < 400_000:
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "run").exists()
    cli("fit", manifest, "-o", tmp_path / "run", env=environment)
    assert (tmp_path / "run/predictions.csv").read_bytes() == (run / "predictions.csv").read_bytes()


def test_an_export_that_disagrees_with_python_fails(run, monkeypatch):
    right = CascadeClassifier.predict_layers
    monkeypatch.setattr(
        CascadeClassifier, "predict_layers", lambda self, X: {k: p + 3e-4 for k, p in right(self, X).items()}
    )
    with pytest.raises(VoxError, match="differs from the Python one"):
        exporting.rebuild(load_run(run))


def test_classifier_only_and_the_size_bound(run, manifest, tmp_path):
    clip = speech("anger")
    assert record("export", run, "--classifier-only", "-o", tmp_path / "c.onnx")["input"] == "features"
    assert onnxruntime.InferenceSession(tmp_path / "c.onnx").get_inputs()[0].shape == ["batch", 240]
    np.testing.assert_allclose(load_model(tmp_path / "c.onnx")(clip), load_model(run)(clip), atol=1e-5)
    (tmp_path / "small.toml").write_text('extends = "violence"\nmax_bytes = 350_000\naugment.copies = 3')
    cli("fit", manifest, "--task", tmp_path / "small.toml", "--features", "extended", "-o", tmp_path / "run")
    assert 250_000 < (tmp_path / "run/model.onnx").stat().st_size <= 350_000


def test_a_threshold_is_set_from_ordinary_audio(run, manifest, ride, tmp_path):
    export = ["export", run, "-o", tmp_path / "m.onnx", "--calibrate-on"]
    assert "was trained on it" in refusal(*export, manifest.parent)
    angry = [0.9 * read_audio(path) for path in manifest.parent.glob("*anger*")]
    for number, clip in enumerate(angry):
        write(tmp_path / f"incidents/{number}.wav", clip)
    assert "Nothing was written" in refusal(*export, tmp_path / "incidents")
    assert not (tmp_path / "m.onnx").exists()
    strict = cli(*export, write(tmp_path / "calm.wav", speech("sadness", 20)))
    assert "too short" in strict.stderr
    assert load_model(tmp_path / "m.onnx").info.threshold == load_model(run).info.threshold
    violent = pd.read_csv(run / "predictions.csv").query("label == 'violent'")
    recall = 100 * (violent["p_violent"] >= load_model(run).info.threshold).mean()
    assert f"{recall:.1f}% of the 18 held-out violent clips of {manifest.parent.name}" in strict.stdout
    lax = record(*export, ride, "--false-alarms-per-hour", 300)["operating_point"]
    assert lax["enough_audio"]
    assert len(rows_of(cli("detect", tmp_path / "m.onnx", ride).stdout)) == lax["false_alarms"] > 0


def test_noise_that_was_trained_on_cannot_set_the_threshold(manifest, ride, tmp_path):
    (tmp_path / "quick.toml").write_text('extends = "violence"\naugment.copies = 1')
    cli("fit", manifest, "--flat", "--task", tmp_path / "quick.toml", "--noise", ride, "-o", tmp_path / "run")
    assert "was trained on it" in refusal("export", tmp_path / "run", "-o", tmp_path / "m.onnx", "--calibrate-on", ride)


def test_every_rival_runs_on_the_same_folds(manifest, tmp_path):
    models = "cascade,cascade-paper,blend,flat,linear,per-gender,knn,bayes,forest,majority"
    found = record("compare", manifest, "--task", "emotion", "--models", models, "-o", tmp_path / "run")
    uar = {result["model"]: result["clips"]["uar"] for result in found["results"]}
    assert uar.pop("majority") == 0.25
    assert min(uar.values()) > 0.5
    assert (
        pd.read_csv(tmp_path / "run/predictions.csv")
        .groupby("file")["fold"]
        .agg(["nunique", "size"])
        .eq([1, 10])
        .all(axis=None)
    )
    cascade = found["results"][0]
    assert sum(cascade["errors_by_layer"].values()) == round(72 * (1 - cascade["clips"]["accuracy"]))
    assert found["pairs"][8]["uar"]["verdict"] == "better"


def test_flattering_protocols_are_marked_in_every_output(manifest, tmp_path):
    done = cli(
        "compare", manifest, "--task", "emotion", "--split", "random", "--normalise", "speaker", "-o", tmp_path / "run"
    )
    for text in (
        done.stdout,
        *(
            (tmp_path / "run" / name).read_text()
            for name in ("run.json", "report.html", "report-files/clips.tex", "report-files/roc.svg", "predictions.csv")
        ),
    ):
        assert "both sides" in text
        assert "normalised per speaker" in text


def test_across_corpora_labels_match_by_name_and_the_rest_are_reported(manifest, tmp_path):
    (tmp_path / "a").mkdir()
    train = edited(
        manifest, tmp_path / "a", lambda rows: rows[(rows["speaker"] < "synthetic_05") & (rows["emotion"] != "sadness")]
    )
    test = edited(manifest, tmp_path, lambda rows: rows[rows["speaker"] >= "synthetic_05"].replace("anger", "Angry"))
    done = cli("compare", train, "--test", test, "--task", "emotion", "--json", "-o", tmp_path / "run")
    assert "sadness (6 rows)" in done.stderr
    assert json.loads(done.stdout)["results"][0]["clips"]["count"] == 18
    assert "in both" in refusal("compare", manifest, "--test", test, "-o", tmp_path / "leaky")


def test_borrowed_layers_complete_the_cascade_unless_they_heard_the_corpus(run, manifest, tmp_path):
    bare = edited(
        manifest,
        tmp_path,
        lambda rows: rows[["file", "speaker"]].assign(
            label=np.where(rows["emotion"] == "anger", "violent", "non-violent")
        ),
    )
    found = record("fit", bare, "--no-augment", "--layers-from", "starter", "-o", tmp_path / "a")
    assert list(found["results"][0]["layers"]) == ["gender", "excitement", "class"]
    assert any("Model-labelled" in note for note in found["notes"])
    found = record("fit", bare, "--no-augment", "--layers-from", run, "-o", tmp_path / "b")
    assert (found["results"], "trained on this corpus" in found["withheld"]) == ([], True)
    assert record("evaluate", run, bare, "-o", tmp_path / "c")["marks"]


def test_a_run_lends_its_rows_to_the_layers_and_never_to_the_classes(run, tmp_path):
    others = voices.write_corpus(tmp_path / "others", speakers=6, takes=2, seed=1)
    men = edited(others, tmp_path, lambda rows: rows[rows["gender"] == "male"])
    alone, lent = (
        record("compare", men, "--no-augment", *options, "-o", tmp_path / str(len(options)))
        for options in ([], ["--layers-from", run])
    )
    assert any("also learnt" in note for note in lent["notes"])
    assert lent["results"][1]["model"] == "flat"
    assert lent["results"][1]["clips"] == alone["results"][1]["clips"]
    # The corpus has men alone, so only the lent rows can have taught the other branch.
    fitted = record("fit", men, "--no-augment", "--layers-from", run, "-o", tmp_path / "fit")
    assert fitted["model"]["metadata"]["layers"]["gender"] == ["female", "male"]


def test_opensmile_sets_run_predict_and_carry_their_terms(manifest, tmp_path):
    opensmile = pytest.importorskip("opensmile")
    assert (
        "commercial licence"
        in cli("fit", manifest, "--features", "is09", "--no-augment", "-o", tmp_path / "run").stdout
    )
    table = read_table(tmp_path / "run/features.parquet")
    own = opensmile.Smile(opensmile.FeatureSet.IS09)(read_audio(table.rows["path"][0])[: 3 * RATE], RATE)
    np.testing.assert_allclose(table.windows.values[0], own.ravel())
    done = record("export", tmp_path / "run", "-o", tmp_path / "m.onnx")
    assert (done["input"], "commercial licence" in done["notes"][-1]) == ("features", True)
    assert rows_of(cli("predict", tmp_path / "m.onnx", table.rows["path"][0]).stdout)[0]["predicted"] == "violent"


@pytest.mark.parametrize(
    ("module", "options", "extra"),
    [("opensmile", ["--features", "egemaps"], "opensmile"), ("timm", ["--models", "cnn"], "cnn")],
)
def test_a_missing_extra_gives_the_install_command(manifest, tmp_path, module, options, extra):
    (tmp_path / f"{module}.py").write_text("raise ImportError")
    line = refusal(
        "compare", manifest, *options, "-o", tmp_path / "run", env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    assert f'pip install ".[{extra}]"' in line


@pytest.mark.parametrize("name", ["predict", "detect"])
def test_scoring_loads_no_training_library(run, manifest, name):
    arguments = command(name, run, manifest.with_name("synthetic_01_anger_1.wav"))[1:]
    log = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    ).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "onnxruntime" in loaded
    assert not loaded & {"sklearn", "pandas", "librosa", "scipy", "onnx", "matplotlib"}


def test_one_emotion_a_speaker_gives_a_live_alarm(data, tmp_path):
    corpus = data.parent / "cases/one-emotion-a-speaker/manifest.csv"
    cli("fit", corpus, "--no-augment", "-o", tmp_path / "run")
    angry = [corpus.parent / name for name in pd.read_csv(corpus).query("emotion == 'anger'")["file"]]
    assert len({row["file"] for row in rows_of(cli("detect", tmp_path / "run", *angry).stdout)}) >= 0.8 * len(angry)


def test_a_model_that_cannot_raise_its_own_episodes_is_not_written(run, manifest, tmp_path):
    (tmp_path / "deaf.toml").write_text('extends = "violence"\nevents.threshold = 1')
    line = refusal("fit", manifest, "--task", tmp_path / "deaf.toml", "--no-augment", "-o", tmp_path / "new")
    assert "raises 0 of its own 18 training episodes" in line
    folder = shutil.copytree(run, tmp_path / "run")
    state = dict(np.load(folder / "state.npz"))
    np.savez(folder / "state.npz", **state | {name: 0 * state[name] for name in state if "coefficients" in name})
    assert "stay silent" in refusal("export", folder, "-o", tmp_path / "m.onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["deaf.toml", "run"]


def test_lopsided_folds_give_chance_its_true_figure_and_withhold_what_they_cannot_show(manifest, tmp_path):
    moods = ["anger", "anger", "neutral", "neutral", "sadness", "sadness"]

    def one_mood_each(rows):
        return rows[rows["emotion"] == [moods[int(name[-1]) - 1] for name in rows["speaker"]]]

    compare = ["--task", "emotion", "--models", "majority,flat", "--overwrite", "-o", tmp_path / "run"]
    found = record("compare", edited(manifest, tmp_path, one_mood_each), *compare)
    chance = found["results"][0]
    assert (chance["clips"]["uar"], chance["clips"]["auc"]) == pytest.approx((1 / 3, 0.5))
    assert chance["intervals"] == {"uar": None, "auc": None}
    assert any("comes from 2 speakers" in note for note in found["notes"])
    moods[-1] = "happiness"
    found = record("compare", edited(manifest, tmp_path, one_mood_each), *compare)
    assert [result["clips"]["auc"] for result in found["results"]] == [None, None]
    assert any("in one fold only" in note for note in found["notes"])
