import json
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import numpy as np
import optuna
from conftest import cli, command, refusal
from filelock import FileLock
from test_cascade import LAYERS, NEW_X, SPEAKER, X, Y

from voxcascade.audio import voices
from voxcascade.experiments.entries import plan
from voxcascade.experiments.search import Memo, Objective
from voxcascade.hierarchy import CascadeClassifier


def trials_in(database):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return connection.execute("select count(*) from trials").fetchone()[0]
    return 0


def test_reusing_work_between_trials_changes_no_answer():
    memo = Memo(20_000_000)
    for params in (
        {},
        {"C": 1},
        {"share": 0.5},
        {"layer_params": {"class": {"gamma": 1}}},
        {"weighting": 1},
        {"kernel": "linear"},
        {},
    ):
        fresh, reusing = (
            CascadeClassifier(max_landmarks=200, **params)
            .fit(X, Y, layers=LAYERS, groups=SPEAKER, **options)
            .predict_proba(NEW_X[:50])
            for options in ({}, {"memo": lambda key, compute: memo(0, key, compute)})
        )
        np.testing.assert_array_equal(fresh, reusing)


def test_a_killed_search_resumes_to_the_same_task_and_its_speakers_get_no_estimate(manifest, tmp_path):
    tune = ["tune", manifest, "--task", "emotion", "--trials", 14, "-o"]
    done = cli(*tune, tmp_path / "whole")
    assert "UAR" not in done.stdout
    with subprocess.Popen(command(*tune, tmp_path / "killed", "--jobs", 1)) as process:
        while process.poll() is None and trials_in(tmp_path / "killed/study.db") < 7:
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed/task.toml").exists()
    cli(*tune, tmp_path / "killed")
    whole, killed = (json.loads((tmp_path / name / "run.json").read_text())["search"] for name in ("whole", "killed"))
    assert killed == whole
    assert "other data or settings" in refusal(*tune, tmp_path / "killed", "--seed", 1)

    task = ["--task", tmp_path / "whole/task.toml", "--json", "-o"]
    same = json.loads(cli("fit", manifest, *task, tmp_path / "same").stdout)
    assert (same["results"], "tuned on these speakers" in same["withheld"]) == ([], True)
    assert same["settings"]["task"]["svm"]["layers"]["class"]["C"] == whole["best"]["class.C"]
    others = voices.write_corpus(tmp_path / "others", speakers=4, takes=2, seed=1)
    assert json.loads(cli("fit", others, *task, tmp_path / "other").stdout)["results"]


def test_two_processes_share_one_study(manifest, tmp_path):
    url = f"sqlite:///{tmp_path}/shared.db"
    tune = ["tune", manifest, "--task", "emotion", "--storage", url, "-o"]
    cli(*tune, tmp_path / "a", "--trials", 1)
    processes = [
        subprocess.Popen(command(*tune, tmp_path / name, "--trials", 10), stdout=subprocess.DEVNULL) for name in "ab"
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(optuna.load_study(study_name=None, storage=url).trials) in (10, 11)


def test_nested_tuning_gives_every_model_its_own_search_in_every_fold(manifest, tmp_path):
    done = cli(
        "compare",
        manifest,
        "--task",
        "emotion",
        "--models",
        "flat,knn",
        "--trials",
        3,
        "--json",
        "-o",
        tmp_path / "run",
    )
    flat, knn = json.loads(done.stdout)["results"]
    assert [list(params["layer_params"]) for params in flat["tuned"]] == [["class"]] * 6
    assert ["learn__n_neighbors" in params for params in knn["tuned"]] == [True] * 6


def test_a_study_is_not_resumed_on_other_layer_labels_nor_by_two_at_once(manifest, tmp_path):
    corpus = shutil.copytree(manifest.parent, tmp_path / "corpus") / "manifest.csv"
    tune = ["tune", corpus, "--task", "emotion", "--trials", 1, "-o", tmp_path / "run"]
    cli(*tune)
    with FileLock(tmp_path / "run/.tune.lock"):
        assert "another tune" in refusal(*tune)
    corpus.write_text(corpus.read_text().replace("synthetic_01,female", "synthetic_01,male"))
    assert "other data or settings" in refusal(*tune)


def test_several_corpora_are_tuned_by_leaving_one_out(tmp_path):
    corpora = [voices.write_corpus(tmp_path / name, speakers=4, takes=1, seed=seed) for seed, name in enumerate("abc")]
    planned = plan(corpora, "cascade", "classic", task="emotion")
    data = planned.datasets(tuning=True)["classic"]
    train = data.training_set(data.labels(data.task.layers))
    objective = Objective(planned.entries[0], train, planned.settings)
    assert sorted(set(zip(train.corpus, objective.folds, strict=True))) == [("a", 0), ("b", 1), ("c", 2)]
    assert "one corpus out" in cli("tune", *corpora, "--task", "emotion", "--trials", 2, "-o", tmp_path / "run").stdout
