"""We replace only what we wrote, and a model file names nobody."""

import csv
import io
import shutil

import pandas as pd
import pytest
from conftest import ROOT, cli, refusal, speech, write

from voxcascade.corpora import read_corpus
from voxcascade.datasets.tables import write_csv

QUICK = ["--no-augment", "--overwrite", "-o"]


@pytest.mark.parametrize("stored", [False, True], ids=["today's", "format 1"])
def test_overwrite_keeps_all_that_the_user_added(run, manifest, tmp_path, stored):
    folder = shutil.copytree(ROOT / "tests/stored/1/run" if stored else run, tmp_path / "run")
    mine = {"task.toml": 'extends = "violence"', "report-files/mine.svg": "<svg/>", "study.db": "x", "old/run.json": ""}
    for name, text in mine.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    cli("compare", manifest, "--task", folder / "task.toml", *QUICK, folder)
    assert {name: (folder / name).read_text() for name in mine} == mine
    assert not [*folder.glob("*.onnx"), *folder.rglob("*-yours*")]
    assert list(tmp_path.iterdir()) == [folder]


def test_a_file_of_ours_that_was_edited_is_kept_beside_the_new_one(run, manifest, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    (folder / "report-files/clips.tex").write_text("for my paper")
    cli("report", folder)
    (folder / "predictions.csv").write_text("with my remarks")
    cli("fit", manifest, *QUICK, folder)
    assert sorted(path.read_text() for path in folder.rglob("*-yours*")) == ["for my paper", "with my remarks"]
    assert len(pd.read_csv(folder / "predictions.csv")) == 72


def test_a_fit_over_a_search_keeps_its_study_and_task(manifest, tmp_path):
    cli("tune", manifest, "--task", "emotion", "--trials", 1, "-o", tmp_path)
    before = {name: (tmp_path / name).read_bytes() for name in ("study.db", "task.toml")}
    assert "Choose another folder" in refusal("tune", manifest, "--task", tmp_path / "task.toml", *QUICK, tmp_path)
    cli("fit", manifest, "--task", tmp_path / "task.toml", *QUICK, tmp_path)
    assert {name: (tmp_path / name).read_bytes() for name in before} == before


def test_what_is_not_ours_is_not_replaced(run, manifest, ride, tmp_path):
    theirs = {"run.json": '{"format": 1, "kind": "fit"}', "m.onnx": "theirs", "index.html": "<title>Home</title>"}
    for name, text in theirs.items():
        (tmp_path / name).write_text(text)
    for verb in ("fit", "tune"):
        assert "not a run folder" in refusal(verb, manifest, *QUICK, tmp_path)
    assert "not replaced" in refusal("export", run, "-o", tmp_path / "m.onnx")
    assert "not replaced" in refusal("report", run, "-o", tmp_path / "index.html")
    assert "not replaced" in refusal("detect", run, ride, "--report", tmp_path / "index.html")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == theirs


def test_a_run_appears_with_its_report_or_not_at_all(manifest, tmp_path, monkeypatch):
    from typer.testing import CliRunner

    from voxcascade.commands.app import app
    from voxcascade.reports import page

    monkeypatch.setattr(page, "render", lambda *_, **__: 1 / 0)
    done = CliRunner().invoke(app, ["fit", str(manifest), *QUICK, str(tmp_path / "run")])
    assert (type(done.exception), list(tmp_path.iterdir())) == (ZeroDivisionError, [])


def test_detect_saves_labels_but_never_over_corrections_or_after_a_failure(run, ride, tmp_path):
    rides = shutil.copytree(ride.parent, tmp_path / "rides")
    write(rides / "monday/calm.wav", speech("sadness", 8))
    (rides / "bad.wav").write_text("no sound")
    assert "bad.wav" in refusal("detect", run, rides, "-o", rides)
    assert sorted(path.name for path in rides.rglob("*.txt")) == ["calm.txt", "ride.txt"]
    assert (rides / "ride.txt").read_text() == cli("detect", run, ride, "--format", "audacity").stdout
    (rides / "ride.txt").write_text("1\t2\tviolent")
    (rides / "bad.wav").unlink()
    assert "corrections" in cli("detect", run, rides, "-o", rides).stderr
    assert "corrections" in refusal("detect", run, ride, "-o", rides / "ride.txt")
    assert (rides / "ride.txt").read_text() == "1\t2\tviolent"
    assert set(read_corpus(rides)["file"]) == {"ride.wav", "monday/calm.wav"}
    (rides / "monday/calm.txt").write_text("")
    assert set(read_corpus(rides)["file"]) == {"ride.wav"}


def test_a_model_file_names_no_speaker_folder_or_task_file(manifest, tmp_path):
    corpus = shutil.copytree(manifest.parent, tmp_path / "family_smith")
    (tmp_path / "annas_car.toml").write_text('extends = "violence"')
    cli("fit", corpus, "--task", tmp_path / "annas_car.toml", *QUICK, tmp_path / "run")
    cli("export", tmp_path / "run", "-o", tmp_path / "new.onnx")
    cli("export", ROOT / "tests/stored/1/run", "-o", tmp_path / "old.onnx")
    for path in (tmp_path / "run/model.onnx", tmp_path / "new.onnx", tmp_path / "old.onnx"):
        assert not [word for word in (b"synthetic_0", b"smith", b"annas", b"/tmp") if word in path.read_bytes()]


def test_a_carriage_return_in_a_name_stays_in_its_cell(run, tmp_path):
    name = "a\r=1+1.wav"
    write(tmp_path / name)
    write_csv(pd.DataFrame({"file": [name], "p": [1]}), tmp_path / "t.csv")
    for text in (cli("predict", run, name, cwd=tmp_path).stdout, (tmp_path / "t.csv").read_bytes().decode()):
        assert [row[0] for row in csv.reader(io.StringIO(text, newline=""))] == ["file", name]
