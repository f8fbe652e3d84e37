"""Episodes found and false alarms: the definition, and the commands that lead with it."""

import json
import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from conftest import RATE, cli, rows_of, speech, write

from voxcascade.corpora import read_audio
from voxcascade.edge.events import track
from voxcascade.edge.rules import Kind, Rule
from voxcascade.scoring.curve import list_errors, trade_off, without_lulls
from voxcascade.scoring.episodes import Timeline, score_events, timelines

PLAIN = Rule(threshold=0.5, release=1, smoothing=1, min_duration_s=0)


def scored(spans, score, rule=PLAIN):
    rows = pd.DataFrame(spans, columns=["start", "end", "class"]).assign(path="a", unit=0)
    start = np.arange(float(len(score)))
    scores = pd.DataFrame({"path": "a", "start": start, "end": start + 3, "p_bad": score})
    return score_events(timelines(rows, scores, "bad", rule), rule)


def test_episodes_delay_and_false_alarms_of_a_worked_example():
    spans = [
        (0, 100, "ok"),
        (100, 103, "bad"),
        (103, 110, "bad"),
        (110, 200, "ok"),
        (200, 210, "bad"),
        (210, 1820, "ok"),
    ]
    score = np.isin(np.arange(1998), [99, 100, 101, 500, 501, 900, 1900, 1901])
    found = scored(spans, score, PLAIN._replace(min_duration_s=4))
    expected = {"episodes": 2, "found": 1, "found_within_4_s": 1, "median_delay_s": 3, "false_alarms": 1}
    expected |= {"other_hours": 0.5, "false_alarms_per_hour": 2, "share_in_alarm": (1 + 4) / 1800}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("every_s", [25, 70, 600, 3600])
def test_an_alarm_that_is_always_on_is_false_every_minute(every_s):
    spans = [(0, 3600, "ok"), *((start, start + 8, "bad") for start in range(12, 3590, every_s))]
    found = scored(spans, np.ones(3598))
    assert found["false_alarms_per_hour"] >= 50
    assert found["share_in_alarm"] == pytest.approx(1)


def test_an_event_that_outlasts_its_episode_is_forgiven_only_the_margin():
    spans, second = [(0, 600, "ok"), (100, 110, "bad")], np.arange(598)
    alarms = [scored(spans, (second >= 98) & (second <= last))["false_alarms"] for last in (111, 120, 200)]
    assert alarms == [0, 1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_counts_and_time_in_alarm_agree_with_sed_eval(seed, monkeypatch):
    """It has no rule for long alarms, so these are short."""
    monkeypatch.setitem(sys.modules, "pkg_resources", ModuleType("pkg_resources"))  # imported there, and never used
    import sed_eval

    rng = np.random.default_rng(seed)
    episodes = [(start, start + rng.integers(4, 12)) for start in range(50, 3500, 100)]
    score = np.zeros(3598)
    for start, end in episodes:
        score[start + rng.integers(-2, 3) : end + rng.integers(-1, 2)] = rng.random() < 0.7
        score[start + 30 : start + rng.integers(31, 70)] = rng.random() < 0.3
    found = scored([(0, 3600, "ok"), *((*span, "bad") for span in episodes)], score)
    events = [(event.start, event.end) for _, event in track([(t, t + 3, s) for t, s in enumerate(score)], "", PLAIN)]

    lists = [[{"onset": a, "offset": b, "event_label": "bad"} for a, b in spans] for spans in (episodes, events)]
    matches = sed_eval.sound_event.EventBasedMetrics(["bad"], t_collar=5.0, evaluate_offset=False)
    matches.evaluate(*lists)
    assert (found["found"], found["false_alarms"]) == (matches.overall["Ntp"], matches.overall["Nfp"])
    assert 0 < found["false_alarms"] < found["found"] < found["episodes"]
    segments = sed_eval.sound_event.SegmentBasedMetrics(["bad"], time_resolution=1.0)
    segments.evaluate(*lists, evaluated_length_seconds=3600)
    assert found["share_in_alarm"] == pytest.approx(1 - segments.results_overall_metrics()["accuracy"]["specificity"])


def test_timed_labels_lead_with_the_alarm_and_count_rides_without_an_event(run, ride, tmp_path):
    write(tmp_path / "rides/a.wav", read_audio(ride)).with_suffix(".txt").write_text("12\t22\tviolent\n33\t40\tviolent")
    write(tmp_path / "rides/b.wav", speech("sadness", 20)).with_suffix(".txt").write_text("0 0 no events")
    printed = cli("evaluate", run, tmp_path / "rides", "-o", tmp_path / "a").stdout
    for text in (printed, (tmp_path / "a/report.html").read_text()):
        assert text.index("false alarms") < text.index("UAR")
        assert "2 of 2 violent episodes found (15.8% to 100.0%)" in text
    always = cli("evaluate", run, tmp_path / "rides", "--threshold", 0, "--json", "-o", tmp_path / "b").stdout
    events = json.loads(always)["results"][0]["events"]["violent"]
    assert (events["false_alarms"], events["share_in_alarm"]) == (3, pytest.approx(1))
    assert events["other_hours"] * 3600 == pytest.approx(23 + 20)


def test_quiet_windows_are_dropped_alike_in_detect_scoring_and_calibration(manifest, ride, tmp_path):
    (tmp_path / "t.toml").write_text('extends = "violence"\nwindow.drop_below_db = -40\naugment.copies = 2')
    cli("fit", manifest, "--task", tmp_path / "t.toml", "-o", tmp_path / "run")
    sound = read_audio(ride)
    path = write(tmp_path / "rides/a.wav", np.r_[sound[: 28 * RATE], sound[: 28 * RATE] / 30], subtype="FLOAT")
    assert len(rows_of(cli("detect", tmp_path / "run", path).stdout)) == 1
    path.with_suffix(".txt").write_text("0 0 no events")
    done = cli("evaluate", tmp_path / "run", path.parent, "--json", "-o", tmp_path / "again")
    assert json.loads(done.stdout)["results"][0]["events"]["violent"]["false_alarms"] == 1
    export = ["export", tmp_path / "run", "-o", tmp_path / "m.onnx", "--json", "--calibrate-on", path]
    point = json.loads(cli(*export, "--false-alarms-per-hour", 1000).stdout)["operating_point"]
    events = rows_of(cli("detect", tmp_path / "m.onnx", path).stdout)
    assert point["false_alarms"] == len(events)
    assert float(events[-1]["end"]) < 32


def test_the_curve_gives_what_each_rate_finds_as_far_as_the_hours_allow():
    """Four hours, with episodes that score 0.95, 0.75 and 0.45, and five false peaks of 0.85 and 0.55."""
    score, spans = np.zeros(4 * 3600), [(0, 4 * 3600 + 2, "ok"), *((at, at + 10, "bad") for at in (100, 200, 300))]
    for at, height in {
        100: 0.95,
        200: 0.75,
        300: 0.45,
        1000: 0.85,
        2000: 0.85,
        3000: 0.55,
        4000: 0.55,
        5000: 0.55,
    }.items():
        score[at : at + 5] = height - 0.001
    rows = pd.DataFrame(spans, columns=["start", "end", "class"]).assign(path="a", unit=0)
    start = np.arange(float(len(score)))
    heard = timelines(rows, pd.DataFrame({"path": "a", "start": start, "end": start + 3, "p_bad": score}), "bad", PLAIN)
    at_rates = trade_off(heard, PLAIN)["at_rates"]
    assert [(own["rate"], own["found"], own["false_alarms"]) for own in at_rates] == [(1, 2, 2), (10, 3, 5)]
    errors = [(own["what"], own["start"]) for own in list_errors(heard, PLAIN)]
    assert errors == [*(("false alarm", at) for at in range(1000, 6000, 1000)), ("miss", 300)]


@pytest.mark.parametrize("seed", range(5))
def test_leaving_out_lulls_changes_no_event(seed):
    rng, rule = np.random.default_rng(seed), Rule(0.5, 0.6, 1, 0, (Kind("slow", 6, 3), Kind("quick", 1, 1, 9, "layer")))
    scores = np.repeat(rng.random((500, 2)) ** [6, 40], rng.integers(1, 9, 500), axis=0)
    start = np.arange(len(scores))
    whole = Timeline(np.column_stack([start, start + 3, scores]).tolist(), None, None)
    short = without_lulls(whole, rule)
    assert len(short.windows) < len(whole.windows)
    assert track(short.windows, "", rule) == track(whole.windows, "", rule) != []


def test_the_report_and_the_timeline_show_the_curve_the_errors_and_the_true_labels(run, ride, tmp_path):
    path = write(tmp_path / "rides/a.wav", read_audio(ride))
    unlabelled = cli("detect", run, path, "--report", tmp_path / "a.html") and (tmp_path / "a.html").read_text()
    path.with_suffix(".txt").write_text("12\t22\tviolent\n1\t4\tviolent\n")
    cli("detect", run, path, "--report", tmp_path / "a.html")
    assert len((tmp_path / "a.html").read_text()) > len(unlabelled)
    assert "needs 3 h" in cli("evaluate", run, path.parent, "-o", tmp_path / "run").stdout
    errors = (tmp_path / "run/report-files/alarm-errors.md").read_text()
    assert ("| false alarm | 0:3" in errors, "| miss | 0:01.0 | 0:04.0" in errors) == (True, True)
    assert "labelled episode" in (tmp_path / "run/report-files/timelines.svg").read_text()
    assert "false alarms an hour" in (tmp_path / "run/report-files/alarm-curve.svg").read_text()
