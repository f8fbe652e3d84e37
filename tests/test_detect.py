import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
import soundfile
from conftest import RATE, cli, command, refusal, rows_of, speech, write
from hypothesis import given, settings
from hypothesis import strategies as st

from voxcascade.corpora import read_audio
from voxcascade.edge import Detector, load_model
from voxcascade.edge.events import track
from voxcascade.edge.rules import Kind, Rule, evidence


def events_of(scores, **rule):
    windows = [(second, second + 3, score) for second, score in enumerate(scores)]
    rule = Rule(**{"threshold": 0.8, "release": 0.5, "smoothing": 1, "min_duration_s": 0} | rule)
    return [(announced, event.start, event.end) for announced, event in track(windows, "x", rule)]


def test_hysteresis_smoothing_and_minimum_duration():
    assert events_of([0, 0.5, 0.9, 0.5, 0.9, 0.3, 0.5]) == [(5, 2, 7)]
    assert events_of([0, 0, 1, 0, 0], smoothing=2) == []
    assert events_of([0, 1, 0, 0, 1, 1, 1, 0], min_duration_s=4) == [(8, 4, 9)]
    assert events_of([0, 1, 0, 1]) == [(4, 1, 4), (6, 4, 6)]
    assert events_of([1], min_duration_s=4) == [(3, 0, 3)]


TWO_KINDS = Rule(0.8, 0.5, 1, 0, (Kind("anger", 4, 2), Kind("scream", 1, 1, strictness=3, layer="sound")))


def kinds_of(anger, scream):
    windows = [(second, second + 3, *scores) for second, scores in enumerate(zip(anger, scream, strict=True))]
    return [(announced, event.kind, event.start, event.end) for announced, event in track(windows, "x", TWO_KINDS)]


def test_a_slow_kind_needs_seconds_and_a_quick_one_a_single_sure_window():
    quiet = [0] * 9
    assert kinds_of([0, 0, 1, 1, 1, 0, 0, 0, 0], quiet) == []
    assert kinds_of([0, 0, 1, 1, 1, 1, 0, 0, 0], quiet) == [(8, "anger", 2, 9)]
    # Three times the odds of 0.8 are 12 to 1, or 0.923.
    assert kinds_of(quiet, [0, 0, 0.92, 0, 0, 0, 0, 0.93, 0]) == [(10, "scream", 7, 10)]


def test_a_scream_amid_anger_is_one_event():
    assert kinds_of([0, 1, 1, 1, 1, 0, 1, 1, 1], [0, 0, 0, 0, 0, 1, 0, 0, 0]) == [(7, "anger", 1, 11)]


def test_the_kinds_share_out_the_class_probability():
    layers, values = {"sound": np.array([[0.1, 0.6, 0.3]] * 2)}, {"sound": ["other", "scream", "speech"]}
    shares = evidence(TWO_KINDS, np.array([0.8, 0.8]), layers, values, level_db=np.array([-20, -70]), drop_below_db=-60)
    np.testing.assert_allclose(shares, [[0.2, 0.6], [0, 0]])


@settings(max_examples=5)
@given(st.integers(50, 200_000))
def test_chunk_size_never_changes_the_answer(run, ride, size):
    sound, model = read_audio(ride)[:-777], load_model(run)
    whole = list(Detector(model).run([sound]))
    assert len(whole) == 4
    assert list(Detector(model).run(sound[start : start + size] for start in range(0, len(sound), size))) == whole


def test_the_episodes_are_found_in_every_format(run, ride):
    events = rows_of(cli("detect", run, ride).stdout)
    assert list(events[0]) == ["file", "start", "end", "label", "score"]
    spans = [[float(event["start"]), float(event["end"])] for event in events]
    np.testing.assert_allclose(spans, [[12, 22], [33, 40]], atol=3)
    assert [
        [e["start"], e["end"]] for e in map(json.loads, cli("detect", run, ride, "--json").stdout.splitlines())
    ] == spans
    labels = cli("detect", run, ride, "--format", "audacity").stdout
    assert [line.split("\t") for line in labels.splitlines()] == [[f"{a:.6f}", f"{b:.6f}", "violent"] for a, b in spans]
    assert [float(row["start"]) for row in rows_of(cli("detect", run, ride, "--scores").stdout)] == list(range(38))


def pcm(path):
    return soundfile.read(path, dtype="int16")[0].tobytes()


def test_a_pipe_raises_the_files_events(run, ride):
    def spans(rows):
        return [(float(row["start"]), row["end"] and float(row["end"])) for row in rows]

    expected = [
        span for start, end in spans(rows_of(cli("detect", run, ride).stdout)) for span in ((start, ""), (start, end))
    ]
    assert spans(rows_of(cli("detect", run, "-", input=pcm(ride)).stdout)) == expected
    assert spans(rows_of(cli("detect", run, "-", "--rate", 8000, input=ride.read_bytes()).stdout)) == expected
    stereo = np.repeat(np.frombuffer(pcm(ride), "i2"), 2).tobytes()
    assert spans(rows_of(cli("detect", run, "-", "--channels", 2, input=stereo).stdout)) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_event_is_announced_live_and_closed_by_ctrl_c(run, ride):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command("detect", run, "-", "--json"), **pipes) as live:
        live.stdin.write(pcm(ride)[: 2 * 19 * RATE])
        live.stdin.flush()
        begun = json.loads(live.stdout.readline())
        live.send_signal(signal.SIGINT)
        over = json.loads(live.stdout.readline())
        assert (begun["end"], over["start"], live.wait(30)) == (None, begun["start"], 0)
        assert begun["start"] < over["end"] <= 19
        assert b"Traceback" not in live.stderr.read()


def test_a_reader_that_leaves_ends_detect_quietly(run, ride):
    with subprocess.Popen(
        command("detect", run, ride, "--scores"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(30)) == (b"", 0)


def test_search_lists_the_strongest_passages_of_an_emotion(manifest, ride, tmp_path):
    cli("fit", manifest, "--task", "emotion", "-o", tmp_path / "run")
    shutil.copy(ride, write(tmp_path / "all/plain.wav", speech("happiness", 9)).parent)
    found = rows_of(cli("detect", tmp_path / "run", tmp_path / "all", "--label", "Sad", "--top", 3).stdout)
    assert [row["label"] for row in found] == ["sadness"] * 3
    assert [float(row["score"]) for row in found] == sorted((float(row["score"]) for row in found), reverse=True)
    assert found[0]["file"].endswith("ride.wav")
    assert 22 < (float(found[0]["start"]) + float(found[0]["end"])) / 2 < 33


def test_detect_correct_in_audacity_and_fit_is_a_loop(run, ride, tmp_path):
    for number in range(3):
        path = write(tmp_path / f"rides/{number}.wav", np.roll(read_audio(ride), number * 800))
        path.with_suffix(".txt").write_text(cli("detect", run, path, "--format", "audacity").stdout)
    done = cli("fit", tmp_path / "rides", "--no-augment", "--json", "-o", tmp_path / "run")
    events = json.loads(done.stdout)["results"][0]["events"]["violent"]
    assert (events["episodes"], events["found"]) == (6, 6)
    assert "--layers-from" in done.stderr
    again = json.loads(cli("evaluate", run, tmp_path / "rides", "--json", "-o", tmp_path / "again").stdout)
    assert again["results"][0]["events"]["violent"]["found"] == 6


def test_unfamiliar_audio_is_remarked_on(run, ride, tmp_path):
    time = np.arange(9 * RATE) / RATE
    odd = write(tmp_path / "odd.wav", 0.5 * np.sin(2 * np.pi * 6000 * time) * (time % 0.5 < 0.02))
    assert "unlike" in cli("detect", run, odd).stderr
    assert "unlike" in cli("predict", run, odd).stderr
    assert "unlike" not in cli("detect", run, ride).stderr


def test_a_wrong_or_damaged_model_gets_one_line(run, ride, tmp_path):
    whole = (run / "model.onnx").read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) * 3 // 4] ^= 1
    cases = {
        "not an ONNX model": whole[:5000],
        "damaged": flipped,
        "not one that voxcascade wrote": (run / "frontend.onnx").read_bytes(),
    }
    for message, content in cases.items():
        (tmp_path / "m.onnx").write_bytes(content)
        assert message in refusal("detect", tmp_path / "m.onnx", ride)
    assert "holds no audio" in refusal("detect", run, "-", input=b"")


def test_a_model_that_the_runtime_rejects_gets_the_runtimes_reason(run, ride, tmp_path):
    model = onnx.load(run / "model.onnx")
    model.graph.node[-1].op_type = "FromTheFuture"
    onnx.save(model, tmp_path / "m.onnx")
    line = refusal("detect", tmp_path / "m.onnx", ride)
    assert ("FromTheFuture" in line, "damaged" in line) == (True, False)


def test_a_folder_gives_what_its_recordings_give_one_by_one(run, ride, tmp_path):
    sound = read_audio(ride)
    paths = [
        write(tmp_path / f"{first:02}.wav", sound[first * RATE :][: length * RATE])
        for first, length in ((0, 40), (13, 2), (9, 20))
    ]
    (tmp_path / "10.wav").write_bytes(b"not audio")
    done = cli("detect", run, tmp_path, ok=False)
    expected = [
        (str(path), e.start, e.end)
        for path in sorted(paths)
        for e in Detector(run).run([read_audio(path)])
        if not e.ongoing
    ]
    assert [(row["file"], float(row["start"]), float(row["end"])) for row in rows_of(done.stdout)] == expected
    assert (len(expected), "10.wav" in done.stderr) == (4, True)
