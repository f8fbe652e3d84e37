import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from voxcascade.scoring import intervals, metrics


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
        {name: expected[name] for name in draws}, abs=0.015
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
            intervals.resample(truth, np.eye(2)[np.where(right, truth, 1 - truth)], speaker, seed=0)["uar"],
            10,
            right.mean(),
        )
        covered += low <= 0.75 <= high
    assert 0.9 <= covered / 200 <= 0.99


def test_paired_verdicts():
    units = np.arange(500) % 10
    weak, strong = (intervals.resample(*scores(2, skill=skill), units, seed=0)["uar"] for skill in (1, 2))
    verdicts = [
        intervals.difference(np.mean(pair[0] - pair[1]), pair[0] - pair[1], 10)["verdict"]
        for pair in ((strong, weak), (weak, strong), (weak, weak))
    ]
    assert verdicts == ["better", "worse", "no clear difference"]


def test_a_rare_class_that_is_never_found_keeps_the_interval_low():
    truth, units = np.arange(224) < 4, np.arange(224) % 8
    draws = intervals.resample(truth.astype(int), np.tile([0.9, 0.1], (224, 1)), units, seed=0)
    assert np.quantile(draws["uar"], 0.975) == pytest.approx((1 + stats.beta.ppf(0.975, 0.5, 4.5)) / 2, abs=0.03)
    assert intervals.interval(draws["uar"], 2, 0.5) is None


def test_intervals_of_events_are_the_exact_ones_unless_rides_differ():
    one, exact = np.zeros(1), stats.binomtest(1, 9).proportion_ci()
    assert intervals.of_share(np.array([1]), np.array([9]), one, seed=0) == pytest.approx([exact.low, exact.high])
    assert intervals.of_rate(np.array([0]), np.array([2.0]), one, seed=0) == pytest.approx([0, -np.log(0.025) / 2])
    even, uneven = (
        intervals.of_rate(counts, np.ones(10), np.arange(10), seed=0) for counts in (np.full(10, 5), 50 * np.eye(10)[0])
    )
    assert even == pytest.approx(stats.chi2.ppf([0.025, 0.975], [100, 102]) / 20)
    assert uneven[0] < even[0] < even[1] < uneven[1]
