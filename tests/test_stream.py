"""The whole alarm in one file, against `detect` and through the device examples."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from conftest import RATE, ROOT, cli, refusal, rows_of, speech
from streaming import alarm_spans, detected_spans, stream

from voxcascade.corpora import read_audio
from voxcascade.edge import Detector, load_model
from voxcascade.edge.dozing import Doze
from voxcascade.export.stream import stream_file

HALF = RATE // 2


@pytest.fixture(scope="module")
def alarm(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("stream") / "alarm.onnx"
    assert "a state" in cli("export", run, "--stream", "-o", path).stdout
    return path


@pytest.fixture(scope="module")
def sound(ride):
    return read_audio(ride)


def test_it_is_a_valid_file_that_raises_detects_events(alarm, run, sound):
    onnx.checker.check_model(onnx.load(alarm), full_check=True)
    raised = alarm_spans(stream(alarm, sound, HALF))
    assert (raised, len(raised)) == (detected_spans(run, sound), 2)


@pytest.mark.parametrize(
    "rules",
    [
        {"min_duration_s": 6.0},
        {"threshold": 0.5, "smoothing": 5, "release": 0.9},
        {"kinds": {"slow": {"smoothing": 4, "hold": 2, "strictness": 0.5}}, "min_duration_s": 7.0},
        {"doze_below": 0.4},
    ],
)
def test_it_follows_any_rules(run, sound, rules):
    model = load_model(run)
    model = replace(model, info=replace(model.info, **rules))
    assert alarm_spans(stream(stream_file(model), sound, HALF)) == detected_spans(model, sound) != []


def test_windows_under_the_tasks_level_raise_nothing(run, sound):
    model = load_model(run)
    task = model.info.task | {"window": model.info.task["window"] | {"drop_below_db": -40}}
    gated = replace(model, info=replace(model.info, task=task))
    faint = np.r_[sound, sound * np.float32(0.03)]
    raised = alarm_spans(stream(stream_file(gated), faint, HALF))
    assert raised == detected_spans(gated, faint)
    assert 0 < len(raised) < len(detected_spans(model, faint))


def test_the_size_of_the_chunks_never_changes_the_answer(alarm, sound):
    even = stream(alarm, sound, HALF).set_index("seconds")
    cuts = np.sort(np.r_[np.random.default_rng(0).integers(len(sound), size=200), 0, 1, 1, np.arange(40) * RATE])
    ragged = stream(alarm, sound, cuts).drop_duplicates("seconds").set_index("seconds").loc[1:]
    for second in range(1, 41):
        np.testing.assert_array_equal(ragged["state"][second], even["state"][second])
    by_second = [own["alarm"].groupby(np.ceil(own.index)).any().tolist() for own in (ragged, even)]
    assert by_second[0] == by_second[1]
    # An event that begins and ends within one call is still told.
    whole = stream(alarm, sound[: 30 * RATE], 10**9).iloc[0]
    assert (whole["alarm"], even["alarm"][30], whole["score"]) == (True, False, even["score"][30])


def test_the_state_holds_no_clock(alarm, sound):
    """So it cannot drift: the same sound leaves the same state, however much came before."""
    calls = stream(alarm, np.tile(sound[8 * RATE : 28 * RATE], 3), 20 * RATE)
    np.testing.assert_array_equal(calls["state"][1], calls["state"][2])


def test_samples_that_are_no_numbers_do_not_poison_it(alarm, sound):
    spoilt = sound.copy()
    spoilt[2 * RATE : 2 * RATE + 4] = [np.nan, np.inf, -np.inf, 3e38]
    calls, clean = stream(alarm, spoilt, HALF), stream(alarm, sound, HALF)
    assert np.isfinite(np.stack(calls["state"])).all()
    assert list(calls["score"][20:]) == list(clean["score"][20:])


def test_it_tells_of_a_dead_or_clipping_microphone(alarm, sound):
    talk = sound[: 10 * RATE]
    calls = stream(alarm, np.r_[talk, talk * np.nan, talk, (30 * talk).clip(-1, 1), talk], HALF)
    changes = calls[calls["fault"].diff().fillna(0) != 0]
    assert list(zip(changes["seconds"], changes["fault"], strict=True)) == [(15, 1), (20.5, 0), (35, 2), (43, 0)]


def test_dozing_leaves_no_sample_unheard_and_a_rise_wakes_it():
    def scored(trebles, p):
        doze, found = Doze(), []
        for second, treble in enumerate(trebles):
            found += [] if doze.skips(treble) else [second]
            doze = doze.after(p, treble, below=0.2, length=3, hop=1)
        return found

    assert scored([1.0] * 8, p=0.1) == [0, 3, 6]
    assert scored([1.0] * 4, p=0.3) == [0, 1, 2, 3]
    assert scored([1.0, 1.0, 2.0, 2.0, 2.0, 2.0], p=0.1) == [0, 2, 5]


def test_other_commands_take_the_streams_file(alarm, run, sound, tmp_path):
    assert list(Detector(alarm).run([sound])) == list(Detector(run).run([sound]))
    cli("export", alarm, "--threshold", 0.6, "-o", tmp_path / "window.onnx")
    np.testing.assert_array_equal(load_model(tmp_path / "window.onnx")(speech()), load_model(run)(speech()))


def test_a_model_that_cannot_stream_gets_one_line(run, tmp_path):
    cli("export", run, "--classifier-only", "-o", tmp_path / "part.onnx")
    assert "not audio" in refusal("export", tmp_path / "part.onnx", "--stream", "-o", tmp_path / "alarm.onnx")
    assert not (tmp_path / "alarm.onnx").exists()


@pytest.fixture(scope="module")
def c_program(tmp_path_factory):
    if not (prefix := os.environ.get("ONNXRUNTIME_PREFIX")):
        pytest.skip("ONNXRUNTIME_PREFIX does not name an installation of onnxruntime's C library")
    folder = tmp_path_factory.mktemp("c")
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"]
    subprocess.run(["cmake", "-S", ROOT / "examples", "-B", folder, *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder / "alarm"


def run_example(*command, sound):
    pcm = np.rint(sound * 32768).clip(-32768, 32767).astype("<i2").tobytes()
    return subprocess.run(command, input=pcm, capture_output=True, check=False)


@pytest.mark.parametrize("language", ["C", "Python"])
def test_the_examples_raise_detects_events(request, alarm, run, sound, language):
    program = (
        [request.getfixturevalue("c_program")]
        if language == "C"
        else [sys.executable, ROOT / "examples/device_loop.py"]
    )
    rows = rows_of(run_example(*program, alarm, sound=sound).stdout.decode())
    (first, closed), (second, _) = detected_spans(run, sound)
    assert [(float(row["seconds"]), row["alarm"]) for row in rows] == [(first, "1"), (closed + 0.5, "0"), (second, "1")]


def test_the_c_example_measures_itself_and_refuses_a_window_file(c_program, alarm, run, sound):
    told = run_example(c_program, alarm, "--measure", sound=sound).stderr.decode()
    assert re.fullmatch(r"[\d.]+ ms a second of audio; slowest call [\d.]+ ms; peak memory [\d.]+ MB\n", told)
    refused = run_example(c_program, run / "model.onnx", sound=sound[:100])
    assert (refused.returncode, b"--stream" in refused.stderr) == (1, True)
