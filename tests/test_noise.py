import sys

import numpy as np
import pytest
from conftest import RATE, speech, write
from scipy import signal

from voxcascade.audio import noise
from voxcascade.audio.augment import Augmenter
from voxcascade.audio.conditions import parse_conditions
from voxcascade.configs import VoxError
from voxcascade.configs.task import Effect
from voxcascade.corpora import read_audio
from voxcascade.edge import Detector, load_model


def under(name, sound):
    return parse_conditions(name)[0](sound, np.random.default_rng(0), rate=RATE)


def decibels(first, second):
    return 10 * np.log10(np.mean(first**2) / np.mean(second**2))


@pytest.mark.parametrize("kind", [*noise.KINDS, "file"])
def test_snr_is_the_plain_power_ratio_over_the_clip(kind, tmp_path):
    source = write(tmp_path / "hum: 2.wav", rate=22_050) if kind == "file" else kind
    assert decibels(speech(), under(f"{source}:-7.5", speech()) - speech()) == pytest.approx(-7.5, abs=0.01)


def test_gain_band_limit_and_mp3_do_what_they_say():
    hiss = np.random.default_rng(0).normal(0, 0.1, RATE).astype("f")
    assert decibels(under("gain:-20", hiss), hiss) == pytest.approx(-20, abs=0.01)
    hz, density = signal.welch(under("rate:8000", hiss), RATE)
    assert density[hz > 4200].max() < 1e-4 * density[hz < 3500].min()
    assert (
        5
        < decibels(speech(), under("mp3:16", speech()) - speech())
        < decibels(speech(), under("mp3:64", speech()) - speech())
        < 60
    )


@pytest.mark.parametrize("name", ["thunder:3", "gain", "rate:1"])
def test_a_wrong_condition_is_named(name):
    with pytest.raises(VoxError, match=name):
        parse_conditions(name)


@pytest.mark.parametrize("effect", Effect.__args__)
def test_each_effect_alters_some_copies_the_same_way_every_time(effect):
    sound = speech(seconds=1)
    first, second = (
        Augmenter((effect,), 30, 0)(sound, np.random.default_rng(1), rate=RATE, length=3 * RATE) for _ in range(2)
    )
    assert len(first) == 30
    assert all(
        np.array_equal(a, b) and np.isfinite(a).all() and len(a) <= 3 * RATE for a, b in zip(first, second, strict=True)
    )
    assert any(not np.array_equal(copy, sound) for copy in first)


def test_the_users_noise_is_heard_in_the_copies(tmp_path):
    whistle = write(tmp_path / "whistle.wav", 0.3 * np.sin(2 * np.pi * 6000 * np.arange(RATE) / RATE))
    copies = Augmenter(("noise",), 20, 0, ((whistle, "1"),))(
        speech(seconds=1), np.random.default_rng(0), rate=RATE, length=None
    )
    assert any(abs(np.fft.rfft(copy)).argmax() == 6000 for copy in copies)


def test_noise_alone_and_near_silence_are_never_violent(data):
    rng, model = np.random.default_rng(0), load_model("starter")
    sounds = [
        np.zeros(3 * RATE),
        np.zeros(1),
        speech("anger") * 1e-4,
        *(rng.normal(0, level, 3 * RATE) for level in (1e-5, 1e-3, 0.3)),
    ]
    sounds += [
        noise.generated(kind, n, seed=7, rate=RATE, for_testing=True)[: 3 * RATE] / 9
        for kind in noise.KINDS
        for n in range(4)
    ]
    sounds += np.split(read_audio(data / "noise/car.wav")[: 18 * RATE], 6)
    assert max(model.score_clip(sound)["class"][1] for sound in sounds) < 0.5


def test_a_real_crowd_raises_no_event(data):
    assert list(Detector("starter").run([read_audio(data / "noise/babble.wav")])) == []


def test_no_window_of_a_real_crowd_is_violent(data):
    model, windows = load_model("starter"), np.split(read_audio(data / "noise/babble.wav")[: 18 * RATE], 6)
    assert max(model.score_clip(window)["class"][1] for window in windows) < 0.5


def test_the_slow_effects_name_the_extra_that_they_need(monkeypatch):
    monkeypatch.setitem(sys.modules, "librosa", None)
    with pytest.raises(VoxError, match=r"pip install .*librosa"):
        Augmenter(("pitch_shift",), copies=50, seed=0)(
            np.ones(RATE, "f"), np.random.default_rng(0), rate=RATE, length=None
        )
