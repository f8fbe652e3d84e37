import librosa
import numpy as np
import onnxruntime
import pytest
from conftest import RATE, speech
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal

from voxcascade.configs import VoxError
from voxcascade.corpora import read_audio
from voxcascade.features import FeatureExtractor, formants, frame_tracks, frontend
from voxcascade.features.statistics import series_statistics
from voxcascade.support import graph

SETS = ["classic", "extended"]


def run_graph(function, values):
    source = graph.placeholder()
    model = graph.to_model(
        {"x": (source, graph.FLOAT, [None] * values.ndim)}, {"y": (function(source), graph.FLOAT, None)}
    )
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": values})[0]


def vowel(f0_hz, formants_hz=(700, 1200, 2600)):
    """Band-limited pulses through SciPy's resonators, independent of the product's own synthesiser."""
    time = np.arange(RATE // 2) / RATE
    sound = sum(np.cos(2 * np.pi * k * f0_hz * time) for k in range(1, int(7500 / f0_hz)))
    sound = signal.lfilter([1], [1, -0.95], sound)
    for hz in (*formants_hz, formants_hz[2] + 1000, formants_hz[2] + 2000):
        pole = np.exp(2 * np.pi * (1j * hz - 45) / RATE)
        sound = signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, sound)
    return sound / abs(sound).max() / 2


@pytest.mark.parametrize("f0_hz", [65, 80, 150, 260, 440, 700])
def test_pitch_of_a_pulse_train_is_its_rate(f0_hz):
    assert np.nanmedian(frame_tracks(vowel(f0_hz))["f0"]) == pytest.approx(f0_hz, rel=0.015)


def test_white_noise_is_unvoiced():
    assert frame_tracks(np.random.default_rng(0).normal(0, 0.1, 3 * RATE))["voiced"].mean() < 0.05


def test_pitch_agrees_with_the_laryngograph(data):
    found, true = [], []
    for path in sorted(data.glob("pitch/*.wav")):
        tracks, reference = frame_tracks(read_audio(path)), np.loadtxt(path.with_suffix(".f0ref"))
        found += list(
            np.nan_to_num(tracks["f0"][abs(tracks["time_s"][:, None] - 0.015 * np.arange(len(reference))).argmin(0)])
        )
        true += list(reference)
    found, true = np.array(found), np.array(true)
    both = (found > 0) & (true > 0)
    assert np.mean(abs(found[both] / true[both] - 1) > 0.2) <= 0.01
    assert np.mean((found > 0) != (true > 0)) <= 0.055


@pytest.mark.parametrize(("f0_hz", "tract"), [(110, 1.0), (220, 1.17)])
def test_formants_of_vowels_are_their_resonances(f0_hz, tract):
    vowels = (
        np.array([[730, 1090, 2440], [530, 1840, 2480], [390, 1990, 2550], [570, 840, 2410], [440, 1020, 2240]]) * tract
    )
    found = [[np.nanmedian(frame_tracks(vowel(f0_hz, v))[name]) for name in ("f1", "f2", "f3")] for v in vowels]
    assert (np.median(abs(found / vowels - 1), axis=0) < 0.05).all()


def test_levinson_solves_the_toeplitz_system():
    sound = signal.lfilter([1], [1, -1.2, 0.6], np.random.default_rng(0).normal(size=4000))
    lags = np.correlate(sound, sound, "full")[3999:][: formants.ORDER + 1]
    expected = linalg.solve_toeplitz(np.r_[lags[0] * 1.0001, lags[1:-1]], lags[1:])
    np.testing.assert_allclose(run_graph(formants.levinson, lags[:, None].astype("f"))[1:, 0], -expected, atol=1e-4)


def test_energies_and_mfccs_equal_librosas():
    sound = speech(seconds=1.503)
    sound = sound[abs(sound).argmax() % 160 :]  # puts librosa's frames where ours are
    hz = librosa.fft_frequencies(sr=RATE, n_fft=400)
    rumble = abs(signal.freqs(*signal.butter(4, 90, "high", analog=True), hz)[1]) ** 2
    power = abs(librosa.stft(sound.astype(float), n_fft=400, hop_length=160)) ** 2 * rumble[:, None]
    power /= np.average(power.sum(0), weights=power.sum(0) ** 0.5)
    tracks = frame_tracks(sound)
    for name, band in {"energy": hz >= 0, "low_energy": hz < 300, "high_energy": hz >= 1000}.items():
        np.testing.assert_allclose(tracks[name], 10 * np.log10(power[band].sum(0) + 1e-5), atol=1e-3)
    mel = librosa.feature.melspectrogram(S=power, sr=RATE, n_mels=26, htk=True, norm=None)
    mfcc = librosa.feature.mfcc(S=10 * np.log10(mel + 1e-6), n_mfcc=11)[1:]
    np.testing.assert_allclose(tracks["mfcc"], mfcc.T, atol=2e-3)
    np.testing.assert_allclose(tracks["mfcc_norm"], np.linalg.norm(mfcc, axis=0), atol=2e-3)


def test_absolute_level_is_decibels_below_full_scale():
    tone = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE + 1)
    assert np.median(frame_tracks(tone, absolute_level=True)["energy"]) == pytest.approx(
        10 * np.log10(0.1**2 / 2), abs=0.05
    )


def numpy_statistics(track):
    around = [track[max(i - 2, 0) : i + 3] for i in range(len(track))]
    values = []
    for x in (track, track[track == [a.max() for a in around]], track[track == [a.min() for a in around]]):
        q1, q3 = np.percentile(x, [25, 75])
        values += [
            x.min(),
            x.max(),
            np.ptp(x),
            x.mean(),
            np.median(x),
            q1,
            q3,
            q3 - q1,
            x.var(),
            abs(np.diff(x)).sum() / max(len(x) - 1, 1),
        ]
    return values


@given(frames=st.integers(1, 300), seed=st.integers(0, 99), ties=st.booleans())
def test_statistics_equal_numpys(frames, seed, ties):
    tracks = np.random.default_rng(seed).normal(5, 3, (3, frames)).round(0 if ties else 6).astype("f")
    expected = [numpy_statistics(track.astype(float)) for track in tracks]
    np.testing.assert_allclose(run_graph(lambda x: series_statistics(x, 3), tracks), expected, atol=1e-4)


def test_the_240_values_are_those_statistics_of_the_smoothed_tracks():
    sound, extractor = speech(), FeatureExtractor()
    values = dict(zip(extractor.get_feature_names_out(), extractor.transform([sound])[0], strict=True))
    tracks, taps = frame_tracks(sound), np.hanning(7)[1:-1] / 3
    assert len(values) == 240
    for name, track in {"f0": np.log2(tracks["f0"][tracks["voiced"]]), "high_energy": tracks["high_energy"]}.items():
        expected = numpy_statistics(np.convolve(np.pad(track, 2, "edge"), taps, "valid"))
        np.testing.assert_allclose(
            [v for n, v in values.items() if n.startswith(f"{name}_track")], expected[:10], rtol=1e-3, atol=1e-4
        )


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("subtract_noise", [False, True])
def test_values_stay_finite_on_hard_input(name, subtract_noise):
    rng, time = np.random.default_rng(0), np.arange(RATE) / RATE
    clips = [np.zeros(n) for n in (1, 160, RATE)] + [rng.normal(size=n) for n in (1, 2, 159, 160, 161, 401, RATE)]
    clips += [np.ones(RATE), np.sin(2 * np.pi * 440 * time), np.eye(1, RATE, 8000)[0], np.resize([1.0, -1.0], RATE)]
    clips += [speech() * gain for gain in (1e-30, 1e-12, 1e-6, 32768, 2.0**31)]
    clips += [np.r_[speech(seconds=0.5), np.zeros(RATE), speech(seconds=0.5)]]
    assert np.isfinite(FeatureExtractor(name, subtract_noise=subtract_noise).transform(clips)).all()


@pytest.mark.parametrize("name", SETS)
@given(before=st.integers(0, 5000), after=st.integers(0, 5000), length=st.integers(1, 9000))
def test_digital_silence_at_the_ends_changes_nothing(name, before, after, length):
    sound = speech(seconds=0.6)[:length]
    plain, padded = FeatureExtractor(name).transform([sound, np.pad(sound, (before, after))])
    np.testing.assert_array_equal(plain, padded)


@pytest.mark.parametrize("name", SETS)
def test_level_does_not_matter_unless_it_is_kept(name):
    loud, quiet = FeatureExtractor(name).transform([speech(), speech() / 64])
    np.testing.assert_allclose(loud, quiet, atol=2e-3, rtol=1e-3)
    kept = FeatureExtractor(name, absolute_level=True)
    loud, quiet = kept.transform([speech(), speech() / 10])[
        :, list(kept.get_feature_names_out()).index("energy_track_mean")
    ]
    assert loud - quiet == pytest.approx(20, abs=0.01)


def test_frames_follow_the_sound_when_its_start_is_cut():
    whole, cut = frame_tracks(speech()), frame_tracks(speech()[80:])
    np.testing.assert_allclose(whole["time_s"][-100:], cut["time_s"][-100:] + 0.005)
    np.testing.assert_allclose(whole["energy"][-100:], cut["energy"][-100:], atol=0.02)


def test_rumble_is_filtered_out():
    sound = speech(f0_hz=200)
    rumble = 3 * sound.std() * np.sin(2 * np.pi * 20 * np.arange(len(sound)) / RATE)
    clean, shaken = frame_tracks(sound), frame_tracks(sound + rumble)
    change = np.interp(clean["time_s"], shaken["time_s"], shaken["energy"]) - clean["energy"]
    assert np.median(abs(change[clean["voiced"]])) < 0.5


def test_subtracting_the_noise_floor_restores_the_pauses():
    sound = np.r_[speech(seconds=1), np.zeros(RATE // 2), speech(seconds=1)]
    noisy = sound + np.random.default_rng(0).normal(0, sound.std() / 3, len(sound))
    plain, subtracted = (frame_tracks(noisy, subtract_noise=on)["energy"][105:145].mean() for on in (False, True))
    assert subtracted < plain - 5


@pytest.mark.parametrize("name", SETS)
def test_a_row_does_not_depend_on_its_batch(name):
    clips = [speech(seconds=seconds, seed=seed) for seed, seconds in enumerate((2, 0.3, 1))]
    batch = np.stack([np.pad(clip, (0, 2 * RATE - len(clip))) for clip in clips])
    together = onnxruntime.InferenceSession(frontend.build(frontend.Options(name))).run(None, {"audio": batch})[0]
    np.testing.assert_allclose(together, FeatureExtractor(name).transform(clips), rtol=1e-4, atol=1e-4)


def test_the_extended_set_begins_with_the_classic_one_and_names_are_unique():
    extended = FeatureExtractor("extended")
    values = extended.transform([speech()])
    np.testing.assert_allclose(values[:, :240], FeatureExtractor().transform([speech()]), rtol=1e-5)
    assert len(set(extended.get_feature_names_out())) == values.shape[1]


def test_integers_are_scaled_and_bad_arrays_refused():
    pcm, extractor = (speech() * 20000).astype(np.int16), FeatureExtractor(absolute_level=True)
    np.testing.assert_array_equal(extractor.transform([pcm]), extractor.transform([pcm / 32768]))
    for clip, cause in [
        ([0.1, np.nan], "NaN"),
        (np.zeros(0), "one sample"),
        (np.zeros(61 * RATE), "60 s"),
        (np.zeros((9, 2)), "one channel"),
    ]:
        with pytest.raises(VoxError, match=cause):
            extractor.transform([clip])
