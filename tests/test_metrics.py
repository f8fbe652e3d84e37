import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from voxcascade.edge.events import Rule
from voxcascade.experiments import intervals, metrics
from voxcascade.experiments.episodes import score_events
from voxcascade.features.extraction import Windows


def scores(classes, count=500, seed=0, skill=1.5):
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, count, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    p = np.exp(rng.normal(size=(count, classes)) + skill * np.eye(classes)[truth])
    return truth, p / p.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("classes", [2, 5])
def test_metrics_equal_scikit_learns(classes):
    truth, p = scores(classes)
    found, predicted = metrics.measure(truth, p, list("abcde")[:classes]), p.argmax(axis=1)
    precision, recall, f1, _ = reference.precision_recall_fscore_support(truth, predicted, average="macro")
    expected = {"precision": precision, "recall": recall, "f1": f1, "log_loss": reference.log_loss(truth, p)}
    expected |= {
        "uar": reference.balanced_accuracy_score(truth, predicted),
        "accuracy": reference.accuracy_score(truth, predicted),
    }
    expected["auc"] = reference.roc_auc_score(truth, p if classes > 2 else p[:, 1], multi_class="ovr")
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["confusion"] == reference.confusion_matrix(truth, predicted).tolist()
    draws = intervals.resample(truth, p, np.arange(len(truth)) % 25, seed=0)
    assert {name: draws[name].mean() for name in draws} == pytest.approx(
        {name: expected[name] for name in draws}, abs=0.003
    )


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    truth = np.tile([0, 1], 10)
    guess = np.where(np.arange(20) < 14, truth, 1 - truth)
    assert metrics.measure(truth, np.eye(2)[guess] * 0.9 + 0.05, "ab")["calibration_error"] == pytest.approx(0.95 - 0.7)


def test_intervals_cover_the_truth_with_ten_uneven_speakers():
    rng, covered = np.random.default_rng(0), 0
    speaker, truth = np.repeat(np.arange(10), 40), np.tile([0, 1], 200)
    for _ in range(200):
        right = rng.random(400) < rng.uniform(0.55, 0.95, 10)[speaker]
        low, high = intervals.interval(
            intervals.resample(truth, np.eye(2)[np.where(right, truth, 1 - truth)], speaker, seed=0)["uar"], 10
        )
        covered += low <= 0.75 <= high
    assert 0.9 <= covered / 200 <= 0.99


def test_paired_verdicts():
    units = np.arange(500) % 10
    weak, strong = (intervals.resample(*scores(2, skill=skill), units, seed=0)["uar"] for skill in (1, 2))
    verdicts = [
        intervals.difference(0, *pair, 10)["verdict"] for pair in ((strong, weak), (weak, strong), (weak, weak))
    ]
    assert verdicts == ["better", "worse", "no clear difference"]


def test_episodes_delay_and_false_alarms_of_a_worked_example():
    spans = [
        (0, 100, "ok"),
        (100, 103, "bad"),
        (103, 110, "bad"),
        (110, 200, "ok"),
        (200, 210, "bad"),
        (210, 1820, "ok"),
    ]
    rows = pd.DataFrame(spans, columns=["start", "end", "class"]).assign(path="a", recording_s=2000)
    start = np.arange(1998.0)
    score = np.isin(start, [99, 100, 101, 500, 501, 900, 1900, 1901]).astype(float)
    found = score_events(rows, Windows(np.zeros(1998, int), start, start + 3, start), score, "bad", Rule(0.5, 1, 1, 4))
    assert found == {
        "episodes": 2, "found": 1, "found_within_4_s": 1, "median_delay_s": 3,
        "false_alarms": 1, "other_hours": 0.5, "false_alarms_per_hour": 2,
    }  # fmt: skip
