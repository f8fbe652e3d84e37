"""The shipped model, on real voices and sounds that it never heard. Acted anger stands in for violence."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import RATE, cli, rows_of, write
from streaming import alarm_spans, detected_spans, stream

from voxcascade.audio import noise, vocal
from voxcascade.corpora import read_audio
from voxcascade.edge import Detector, load_model
from voxcascade.experiments import evaluate
from voxcascade.export.stream import stream_file


def test_it_hears_anger_in_four_languages(data, tmp_path):
    areas = []
    for corpus in ("ravdess", "ased", "nemo", "aesdd"):
        found = json.loads(cli("evaluate", "starter", data / corpus, "--json", "-o", tmp_path / corpus).stdout)
        assert not found["marks"]
        areas.append(found["results"][0]["clips"]["auc"])
    # The model of release 0.1.0 gets 0.84.
    assert np.mean(areas) > 0.86


def test_it_flags_screams_and_seldom_other_sounds_of_the_voice(data):
    rows, model = pd.read_csv(data / "vocal_events/manifest.csv"), load_model("starter")
    flagged = pd.Series(
        [model.score_clip(read_audio(data / "vocal_events" / name))["class"][1] > 0.5 for name in rows["file"]]
    )
    assert flagged[rows["label"] == "screaming"].mean() > 0.8
    assert flagged[rows["label"] != "screaming"].mean() < 0.05


def through(microphone, ride, loud):
    """`loud` is the part of the ride that may clip."""
    if microphone == "clipping":
        ride[loud] /= np.quantile(abs(ride[loud]), 0.84)
    elif microphone == "automatic gain":
        ride = 0.1 * ride / np.sqrt(pd.Series(ride**2).ewm(alpha=1 / (0.05 * RATE)).mean().to_numpy() + 1e-6)
    return ride.clip(-1, 1)


def in_a_car(data, sound):
    car = noise.excerpt(read_audio(data / "noise/car.wav"), len(sound), np.random.default_rng(0))
    return sound + 0.02 * car / car.std()


@pytest.mark.parametrize("microphone", ["plain", "clipping", "automatic gain"])
def test_most_screams_of_one_second_raise_an_event(data, microphone):
    rows, model = pd.read_csv(data / "vocal_events/manifest.csv").query("label == 'screaming'"), load_model("starter")
    raised = []
    for name in rows["file"]:
        clip = read_audio(data / "vocal_events" / name)
        last = pd.Series(clip**2).rolling(RATE).sum().fillna(0).argmax()
        second = clip[max(last - RATE, 0) :][:RATE]
        ride = in_a_car(data, np.pad(0.15 * second / second.std(), 3 * RATE))
        events = Detector(model).run([through(microphone, ride, slice(3 * RATE, 4 * RATE))])
        raised.append(any(event.kind == "scream" for event in events))
    assert np.mean(raised) > 0.5


@pytest.fixture(scope="module")
def quarrel(data, tmp_path_factory):
    """Calm talk, with anger from 20 s to 32 s and a generated scream at 50 s."""

    def talk(emotion, seconds):
        rows = pd.read_csv(data / "aesdd/manifest.csv").query("emotion == @emotion")
        clips = [read_audio(data / "aesdd" / name) for name in rows["file"][::7]]
        return np.concatenate([clip / clip.std() for clip in clips])[: seconds * RATE]

    calm, scream = 0.03 * talk("sadness", 50), vocal.scream(np.random.default_rng(0))
    sound = np.r_[calm[: 20 * RATE], 0.08 * talk("anger", 12), calm[20 * RATE : 38 * RATE]]
    sound = np.r_[sound, 0.15 * scream / scream.std(), calm[38 * RATE :]]
    return write(tmp_path_factory.mktemp("quarrel") / "ride.wav", in_a_car(data, sound).clip(-1, 1))


def test_an_event_says_whether_it_was_anger_or_a_scream(quarrel):
    anger, scream = rows_of(cli("detect", "starter", quarrel).stdout)
    assert (anger["label"], anger["kind"], scream["label"], scream["kind"]) == ("violent", "anger", "violent", "scream")
    assert [float(anger["start"]), float(anger["end"])] == pytest.approx([20, 32], abs=3)
    assert float(scream["start"]) <= 50 < 51 <= float(scream["end"]) < 57


def test_the_stream_follows_both_kinds_and_dozes_as_detect_does(quarrel, tmp_path):
    cli("export", "starter", "--stream", "-o", tmp_path / "alarm.onnx")
    sound = read_audio(quarrel)
    raised = alarm_spans(stream(tmp_path / "alarm.onnx", sound, RATE // 2))
    assert (raised, len(raised)) == (detected_spans("starter", sound), 2)


def test_dozing_loses_none_of_its_events(quarrel):
    model, sound = load_model("starter"), read_audio(quarrel)
    awake = replace(model, info=replace(model.info, doze_below=0))
    assert model.info.doze_below
    np.testing.assert_allclose(detected_spans(model, sound), detected_spans(awake, sound), atol=1)


def test_the_scoring_dozes_over_the_same_windows_as_the_stream(quarrel):
    """With no smoothing, the stream's score is zero just where it left a window out."""
    model = load_model("starter")
    model = replace(model, info=replace(model.info, kinds={}, smoothing=1))
    rows = pd.DataFrame({"file": str(quarrel), "start": [0, 20], "end": [20, 32], "label": ["neutral", "anger"]})
    scored = evaluate(model, rows).scores("timeline")["p_violent"]
    streamed = stream(stream_file(model), read_audio(quarrel), RATE)["score"][2:]
    np.testing.assert_allclose(scored[:-1], streamed[: len(scored) - 1], atol=1e-4)
    assert list(scored[:-1] == 0) == list(streamed[: len(scored) - 1] == 0)
    assert 0.1 < np.mean(scored == 0) < 2 / 3
