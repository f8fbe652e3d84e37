"""`fit --from`, and `export` of a model that has no run."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import RATE, ROOT, cli, refusal, rows_of, speech, write

from voxcascade.audio import voices
from voxcascade.audio.windows import Windows
from voxcascade.corpora import read_audio
from voxcascade.datasets.stretches import part
from voxcascade.edge import Detector, load_model
from voxcascade.experiments import evaluate, fit
from voxcascade.export.correcting import corrected, parts_of
from voxcascade.export.opening import open_model


def labels(folder, path, *spans):
    pd.DataFrame([(path, *span) for span in spans], columns=["file", "start", "end", "label"]).to_csv(
        folder / "labels.csv", index=False
    )
    return folder / "labels.csv"


@pytest.mark.parametrize("name", ["starter", ROOT / "tests/stored/1/model.onnx"])
def test_a_file_taken_apart_and_a_correction_of_zero_give_its_own_answers(name):
    model = load_model(name)
    opened = open_model(model, needed_for="this test")
    same = corrected(model, opened.standard, np.zeros((len(opened.mean) + 1, len(parts_of(model.info)))), model.info)
    for window in (speech("anger", 3), speech("sadness", 3), np.sin(np.arange(RATE) / 3).astype("f"), np.zeros(9, "f")):
        np.testing.assert_allclose(opened.classifier.run(opened.front_end(window)[None])[0], model(window), atol=1e-6)
        np.testing.assert_allclose(same(window), model(window), atol=4e-3)


def test_two_polish_speakers_teach_it_the_others_and_screams_are_not_forgotten(data, tmp_path):
    rows = pd.read_csv(data / "nemo/manifest.csv").assign(corpus="nemo")
    rows["file"] = [str(data / "nemo" / name) for name in rows["file"]]
    taught = rows["speaker"].isin(rows["speaker"].unique()[:2])
    run = fit(rows[taught], start_from="starter")
    before, after = (evaluate(model, rows[~taught]) for model in ("starter", run))
    assert after.metrics["uar"][0] > before.metrics["uar"][0] + 0.1
    assert not after.record["marks"]
    assert evaluate(run, rows[taught]).record["marks"]
    assert evaluate(run, data / "emodb").record["marks"], "it has still heard what the starter heard"

    screams, model = (
        pd.read_csv(data / "vocal_events/manifest.csv").query("label == 'screaming'"),
        load_model(run.folder),
    )
    assert len(model.graph) < 1_000_000
    scores = [model.score_clip(read_audio(data / "vocal_events" / name)) for name in screams["file"]]
    assert np.mean([own["sound"][model.info.layers["sound"].index("scream")] > 0.5 for own in scores]) > 0.75
    assert [own["sound"].sum() for own in scores] == pytest.approx([1] * len(scores), abs=1e-4)
    assert model.score_clip(np.zeros(RATE))["class"].tolist() == [1, 0]


def test_false_alarms_alone_are_unlearnt_and_anger_is_not(data, tmp_path):
    """Shouted fear sets the starter off."""
    rows = pd.read_csv(data / "ravdess/manifest.csv").query("emotion in ('fear', 'happiness')")
    starter, clips = load_model("starter"), [str(data / "ravdess" / name) for name in rows["file"]]
    false = [path for path in clips if starter.score_clip(read_audio(path))["class"][1] > starter.info.threshold]
    run = fit(pd.DataFrame({"file": false, "label": "non_violent"}), start_from=starter)
    assert any("Nothing is labelled violent" in note for note in run.caveats)
    model = load_model(run.folder)
    assert np.mean([model.score_clip(read_audio(path))["class"][1] > model.info.threshold for path in false]) < 0.5
    assert evaluate(run, data / "aesdd").metrics["auc"][0] > 0.9


def test_one_recording_is_judged_on_its_stretches_and_the_result_adapts_again(run, ride, tmp_path):
    table = labels(tmp_path, ride, (12, 22, "violent"), (33, 40, "violent"))
    done = cli("fit", table, "--from", run / "model.onnx", "-o", tmp_path / "once")
    assert all(
        words in done.stdout for words in ("stretches of one recording", "too little to judge", "Before: 2 of 2")
    )
    cli("export", tmp_path / "once", "-o", tmp_path / "once.onnx")
    assert "trained on these" in cli("fit", table, "--from", tmp_path / "once.onnx", "-o", tmp_path / "twice").stdout
    assert len(rows_of(cli("detect", tmp_path / "twice", ride).stdout)) == 2
    assert "trained on it" in refusal(
        "export", tmp_path / "once.onnx", "--calibrate-on", ride, "-o", tmp_path / "m.onnx"
    )


def test_background_and_conditions_go_with_it(run, ride, tmp_path):
    calm = write(tmp_path / "calm.wav", np.concatenate([speech("sadness", 2, seed=seed) for seed in range(20)]))
    done = fit(labels(tmp_path, ride, (12, 22, "violent")), start_from=run, background=calm, conditions="gain:-20")
    assert done.events["other_hours"].tolist() == pytest.approx([70 / 3600] * 2)
    assert done.breakdown.query("by == 'condition'")["count"].tolist() == [4, 4]


def test_no_sample_of_one_recording_is_both_learnt_and_tested():
    spans = [(0, 38, "ok"), (38, 45, "bad"), (45, 100, "ok")]
    rows = pd.DataFrame(spans, columns=["start", "end", "class"]).assign(path="a", digest="a", recording_s=100.0)
    _, _, parting = part(rows.assign(person="", speaker="", group="", corpus="c"), "ok", seed=0)
    start = np.arange(98.0)
    windows, times_tested = Windows(np.zeros(98, int), start, start + 3, start, start, start), np.zeros(98)
    for fold in "12345":
        tested, learnt = parting.tested(windows, fold), parting.learnt(windows, fold)
        assert abs(start[tested][:, None] - start[learnt]).min() >= 3
        assert tested[38:43].all() or not tested[38:43].any()
        times_tested += tested
    assert (times_tested == 1).all()


def test_held_out_scores_do_not_depend_on_their_own_labels(run, tmp_path):
    rows = pd.read_csv(manifest := voices.write_corpus(tmp_path, speakers=4, takes=2, seed=1))
    rows["file"] = [str(manifest.parent / name) for name in rows["file"]]
    own = rows["speaker"] == rows["speaker"][0]
    flipped = rows.assign(emotion=rows["emotion"].mask(own, np.where(rows["emotion"] == "anger", "neutral", "anger")))
    right, wrong = (fit(table, start_from=run).scores().query("model == 'adapted'") for table in (rows, flipped))
    np.testing.assert_allclose(right["p_violent"][own], wrong["p_violent"][own], atol=1e-5)
    assert abs(right["p_violent"][~own] - wrong["p_violent"][~own]).max() > 0.05


def test_it_says_when_the_original_is_better(run, tmp_path):
    """The labels to learn from are wrong, and the held-out ones are right."""
    rows = pd.read_csv(manifest := voices.write_corpus(tmp_path, speakers=4, takes=6, seed=1))
    is_train = rows["speaker"].isin(rows["speaker"].unique()[:2])
    wrong = rows["emotion"].mask(is_train & (rows["emotion"] == "happiness"), "anger")
    wrong = wrong.mask(is_train & (rows["emotion"] == "neutral"), "anger")
    rows.assign(emotion=wrong, split=np.where(is_train, "train", "test")).to_csv(manifest, index=False)
    assert "original is better" in cli("fit", manifest, "--from", run, "-o", tmp_path / "run").stdout


def test_a_model_of_other_classes_or_other_options_gets_one_line(run, manifest, ride, tmp_path):
    table, output = labels(tmp_path, ride, (12, 22, "violent")), ["-o", tmp_path / "run"]
    cli("fit", manifest, "--task", "emotion", "-o", tmp_path / "moods")
    assert '"violent"' in refusal("fit", table, "--from", tmp_path / "moods", *output)
    assert "features" in refusal("fit", table, "--from", run, "--features", "extended", *output)
    assert "gone.wav" in refusal("fit", labels(tmp_path, "gone.wav", (1, 2, "violent")), "--from", run, *output)
    found = json.loads(cli("fit", manifest, "--from", tmp_path / "moods", "--json", *output).stdout)
    assert found["results"][0]["clips"]["uar"] > 0.9


def test_any_model_is_exported_with_another_threshold(run, ride, tmp_path):
    for source in ("starter", run / "model.onnx", run, ROOT / "tests/stored/1/model.onnx"):
        cli("export", source, "--threshold", 0.6, "-o", file := tmp_path / "m.onnx")
        assert load_model(file).info.threshold == 0.6
        sound = [read_audio(ride)]
        assert list(Detector(file).run(sound)) == list(Detector(source, threshold=0.6).run(sound))
    assert "stay silent" in refusal("export", "starter", "--threshold", 1, "-o", tmp_path / "dead.onnx")


def test_calibrating_a_file_names_what_seems_a_real_incident(run, ride, tmp_path):
    write(tmp_path / "ordinary/calm.wav", np.concatenate([speech("neutral", 2, seed=seed) for seed in range(30)]))
    export = ["export", run / "model.onnx", "--calibrate-on", tmp_path / "ordinary", "--false-alarms-per-hour", 200]
    assert "incident" not in cli(*export, "-o", tmp_path / "m.onnx").stderr
    assert load_model(tmp_path / "m.onnx").info.threshold < load_model(run).info.threshold
    write(tmp_path / "ordinary/quarrel.wav", read_audio(ride)[: 30 * RATE])
    assert "quarrel.wav at 0:1" in cli(*export, "-o", tmp_path / "m.onnx").stderr
