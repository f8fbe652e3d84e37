"""One answer to who is speaking; official splits; several annotators."""

import json
import shutil

import pandas as pd
import pytest
from conftest import cli, speech, write

from voxcascade.configs import VoxError, load_task
from voxcascade.corpora import read_corpus
from voxcascade.corpora.labels import assign_classes
from voxcascade.experiments import compare, evaluate, fit, tune

QUICK = {"task": "emotion", "models": "flat"}
NOT_AN_ESTIMATE = "Not an estimate"


def test_a_rides_occupants_stay_in_one_fold(rows):
    ride = rows["speaker"].map(lambda name: (int(name[-1]) + 1) // 2)
    run = compare(rows.assign(group=ride), **QUICK)
    assert run.scores().groupby("fold")["speaker"].nunique().tolist() == [2, 2, 2]
    assert "one group out" in repr(run)


@pytest.mark.parametrize("column", ["participant", "Subject ID", "talker", "client_id", "spk"])
def test_the_usual_names_for_the_speaker_column(rows, column):
    assert read_corpus(rows.rename(columns={"speaker": column}))["speaker"].tolist() == rows["speaker"].tolist()


def test_public_corpora_keep_their_numbers_apart_in_any_folder(data, tmp_path):
    for take, folder in (("a01Wa", "monday"), ("a02Nc", "tuesday")):
        write(tmp_path / folder / f"03{take}.wav")
    ravdess = data / "ravdess/Actor_03"
    assert json.loads(cli("inspect", *tmp_path.iterdir(), ravdess, "--json").stdout)["speakers"] == 2


def test_a_name_is_one_person_everywhere_and_a_number_may_be(rows):
    first, second = rows[::2].assign(corpus="monday"), rows[1::2].assign(corpus="tuesday")
    second["speaker"] = second["speaker"].str.upper().str.replace("_0", " ")
    assert compare([first, second], **QUICK).record["corpus"]["speakers"] == 6
    assert NOT_AN_ESTIMATE in repr(compare(first, test=second, **QUICK))
    first, second = (part.assign(speaker=part["speaker"].str[-1]) for part in (first, second))
    joined = compare([first, second], **QUICK)
    assert (joined.record["corpus"]["speakers"], joined.scores().groupby("speaker")["fold"].nunique().max()) == (12, 1)
    assert "taken to be different people" in repr(compare(first, test=second, **QUICK))


def test_new_takes_by_the_training_speakers_are_marked(rows, tmp_path):
    for row in rows.itertuples():
        label = "violent" if row.emotion == "anger" else "non_violent"
        (folder := tmp_path / ("new" if row.file.endswith("3.wav") else "old") / label / row.speaker).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(row.file, folder)
    run = fit(tmp_path / "old", augment=False)
    assert not run.record["marks"]
    assert "trained on these recordings or speakers" in repr(evaluate(run.folder / "model.onnx", tmp_path / "new"))
    assert NOT_AN_ESTIMATE not in repr(evaluate("starter", tmp_path / "new"))


def test_unknown_speakers_are_marked_everywhere(rows, tmp_path):
    rows.drop(columns="speaker").to_csv(tmp_path / "m.csv", index=False)
    done = cli("fit", tmp_path / "m.csv", "--task", "emotion", "-o", tmp_path / "run")
    names = ("run.json", "report.html", "report-files/clips.tex", "report-files/roc.svg", "predictions.csv")
    for text in (done.stdout, *((tmp_path / "run" / name).read_text() for name in names)):
        assert "speakers are not named" in text
    assert "resampling recordings" in (tmp_path / "run/report.html").read_text()
    stranger = pd.DataFrame({"file": [write(tmp_path / "x.wav", speech("anger"))], "speaker": "bo", "emotion": "anger"})
    assert NOT_AN_ESTIMATE in repr(evaluate(tmp_path / "run", stranger))


@pytest.fixture
def split(rows):
    return rows["speaker"].str[-1].map(dict(zip("123456", "Train Train Train valid test test".split(), strict=True)))


@pytest.mark.parametrize("column", ["split", "fold"])
def test_an_official_split_trains_on_train_and_scores_on_test(rows, split, column):
    run, alone = (fit(own, task="emotion") for own in (rows.assign(**{column: split}), rows[split == "Train"]))
    assert set(run.scores()["file"]) == set(rows["file"][split == "test"])
    assert (run.folder / "model.onnx").read_bytes() == (alone.folder / "model.onnx").read_bytes()
    assert "36 train rows only" in repr(run)
    again = evaluate(run, rows.assign(**{column: split}))
    assert (again.record["marks"], again.metrics["uar"][0]) == ([], run.metrics["uar"][0])


def test_tuning_uses_the_dev_rows_and_never_the_test_rows(rows, split):
    rows = rows.assign(split=split)
    spoilt = rows.assign(emotion=rows["emotion"].mask(split == "test", "anger"))
    other_dev = rows.assign(emotion=rows["emotion"].mask(split == "valid", "anger"))
    runs = [tune(own, task="emotion", trials=2) for own in (rows, spoilt, other_dev)]
    losses = [run.record["search"]["history"] for run in runs]
    assert losses[0] == losses[1] != losses[2]
    assert len(fit(rows, task=runs[0].folder / "task.toml").metrics) == 1
    assert "on the dev rows" in repr(compare(rows, trials=2, **QUICK))


def test_a_split_that_parts_a_speaker_or_is_misspelt_is_refused(rows, split):
    with pytest.raises(VoxError, match="--allow-speaker-overlap"):
        compare(rows.assign(split=["train", "test"] * 36), **QUICK)
    with pytest.raises(VoxError, match='"split" is "trian"'):
        compare(rows.assign(split=split.replace("Train", "trian")), **QUICK)


def test_a_fold_that_happens_to_be_named_test_is_a_fold(rows, split):
    folds = [split.replace({"Train": "a", "valid": "b", "test": name}) for name in ("test", "c")]
    first, second = ((fit(rows.assign(fold=own), task="emotion").folder / "model.onnx").read_bytes() for own in folds)
    assert first == second


def test_split_folders(tmp_path):
    for name in ("Train/violent/a", "Train/non_violent/b", "test/violent/c"):
        write(tmp_path / f"{name}.wav")
    found = read_corpus(tmp_path)[["split", "folder"]].to_numpy().tolist()
    assert found == [["train", "non_violent"], ["train", "violent"], ["test", "violent"]]


def test_annotators_are_joined_by_vote():
    votes = {"a": "anger Angry fear", "b": "fear anger", "c": "fear sadness fear anger", "d": "anger"}
    frame = pd.DataFrame(
        [(clip, label) for clip, own in votes.items() for label in own.split()], columns=["file", "label"]
    )
    rows, found = assign_classes(read_corpus(frame), load_task("violence"))
    assert rows[["file", "label"]].to_numpy().tolist() == [["a", "anger"], ["c", "fear"], ["d", "anger"]]
    # Each of a, b and c adds 1 to the disagreeing cell of Krippendorff's coincidence matrix; 4 of 9 votes are violent.
    assert found == pytest.approx({"clips": 3, "ties": 1, "agreement": 1 - 6 / 9, "alpha": 1 - 8 * 3 / (4 * 5)})


def test_three_rows_for_a_clip_count_once(rows):
    run = compare(pd.concat([rows, rows, rows.assign(emotion="anger")]), **QUICK)
    assert run.metrics.equals(compare(rows, **QUICK).metrics)
    assert "Krippendorff" in repr(run)
