"""`compare --across`, scikit-learn's SVC as a rival, and a report of many models."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from voxcascade.configs import VoxError
from voxcascade.experiments import compare
from voxcascade.hierarchy.rivals import Rival
from voxcascade.reports.page import write_report
from voxcascade.reports.tables import run_tables
from voxcascade.scoring import intervals

OPTIONS = {"task": "emotion", "features": "columns:x*"}


@pytest.fixture(scope="module")
def corpora(manifest):
    """Three corpora of four speakers, with made-up features. In the last, sadness sounds like the others' anger."""
    files, rng = sorted(manifest.parent.glob("*.wav")), np.random.default_rng(0)
    moods = np.tile(["anger", "sadness", "neutral"], 24)
    rows = pd.DataFrame({"file": map(str, files), "emotion": moods, "corpus": np.repeat(["a", "b", "c"], 24)})
    rows["speaker"] = [f"person {number // 6}" for number in rows.index]
    sounds_like = np.where(
        rows["corpus"] == "c", rows["emotion"].replace({"anger": "sadness", "sadness": "anger"}), moods
    )
    rows["fold"] = np.where(rows["corpus"] == "a", (rows.index // 12).astype(str), "")
    rows[["x1", "x2", "x3"]] = (sounds_like[:, None] == moods[:3]) + rng.normal(0, 0.2, (72, 3))
    return rows


@pytest.fixture(scope="module")
def crossed(corpora):
    return compare(corpora, across=True, models="cascade,flat,svc,knn,bayes", **OPTIONS)


def test_each_cell_is_what_its_own_comparison_gives(corpora, crossed):
    cells = (
        crossed.across.query("model == 'flat'").fillna({"trained_on": "others"}).set_index(["trained_on", "tested_on"])
    )
    a, b, c = (own for _, own in corpora.groupby("corpus"))
    for cell, trained, tested in ((("a", "a"), a, None), (("a", "c"), a, c), (("others", "b"), [a, c], b)):
        alone = compare(trained, test=tested, models="flat", **OPTIONS).metrics.iloc[0]
        assert cells.loc[cell, ["uar", "auc"]].tolist() == pytest.approx([alone["uar"], alone["auc"]])
    assert len(cells) == 12
    noisy = corpora.assign(x1=np.random.default_rng(1).normal(size=72), x2=0.0)
    crossed_cell = compare(noisy, across=True, models="flat", **OPTIONS).across["auc"][0]
    assert crossed_cell == pytest.approx(compare(noisy[:24], models="flat", **OPTIONS).metrics["auc"][0])
    assert cells["uar"]["c", "c"] > 0.9 > 0.4 > cells["uar"]["a", "c"]


def test_it_needs_two_corpora_and_marks_speakers_that_they_share(corpora):
    with pytest.raises(VoxError, match="two or more"):
        compare(corpora.assign(corpus="a"), across=True, **OPTIONS)
    shared = corpora.assign(speaker=[f"person {number // 6 % 4}" for number in corpora.index])
    assert "several corpora" in compare(shared, across=True, models="flat", **OPTIONS).record["marks"][0]


@pytest.mark.parametrize("classes", [2, 4])
def test_svc_answers_as_scikit_learn_does(classes):
    rng = np.random.default_rng(0)
    y = rng.choice(classes, 400, p=np.arange(1, classes + 1) / np.arange(classes + 1).sum())
    X = (rng.normal(size=(400, 5)) + 1.5 * np.eye(5)[y]) * [1, 10, 100, 1, 1]
    peer = make_pipeline(StandardScaler(), SVC(C=10, class_weight="balanced", break_ties=True)).fit(X[:200], y[:200])
    ours = Rival("svc", {}, seed=0).fit(X[:200], y[:200], sample_weight=np.full(200, 0.01))
    assert list(ours.predict_proba(X[200:]).argmax(axis=1)) == list(peer.predict(X[200:]))


def test_only_the_main_pairs_are_shown_and_they_are_corrected(crossed):
    main = [pair for pair in crossed.record["pairs"] if pair["corrected_for"]]
    best = crossed.metrics["model"][crossed.metrics["uar"].idxmax()]
    expected = {frozenset([best, other]) for other in crossed.metrics["model"] if other != best}
    assert {frozenset([pair["first"]["model"], pair["second"]["model"]]) for pair in main} == expected | {
        frozenset(["cascade", "flat"])
    }
    assert f"corrected for {len(main)} comparisons" in run_tables(crossed.record)["differences"].title


def test_the_correction_is_bonferronis():
    draws = stats.norm.ppf(np.linspace(0, 1, 20_002)[1:-1], loc=2.5)
    alone, of_ten = (intervals.difference(2.5, draws, 5000, comparisons=count) for count in (1, 10))
    assert of_ten["interval"] == pytest.approx(stats.norm.interval(1 - 0.05 / 10, loc=2.5), abs=0.02)
    assert (alone["verdict"], of_ten["verdict"]) == ("better", "no clear difference")


@pytest.fixture(scope="module")
def files(crossed, tmp_path_factory):
    return write_report([crossed], tmp_path_factory.mktemp("page") / "report.html").with_name("report-files")


def test_figures_come_as_pdf_too_and_the_methods_cite_what_was_used(files):
    assert (
        {path.stem for path in files.glob("*.pdf")}
        == {path.stem for path in files.glob("*.svg")}
        >= {"across-5", "confusion-5"}
    )
    assert (files / "across-1.pdf").read_bytes().startswith(b"%PDF")
    paragraph, *references = (files / "methods.txt").read_text(encoding="utf-8").split("\n\n")
    assert len(set(re.findall(r"\(([^()]+, \d{4})\)", paragraph))) == len(references) == 4
    assert ("one corpus out" in paragraph, "openSMILE" in paragraph) == (True, False)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(files, tmp_path):
    parts = [path.read_text(encoding="utf-8") + r"\clearpage" for path in files.glob("*.tex")]
    parts += [rf"\includegraphics{{{files / 'across-1.pdf'}}}"]
    (tmp_path / "paper.tex").write_text(
        "\n".join([r"\documentclass{article}\usepackage{graphicx}\begin{document}", *parts, r"\end{document}"])
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[-800:]
