"""Whether the measurements are right and the verdicts steady.

python benchmarks/fidelity.py [pitch formants parity stream stability]
"""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import parselmouth
import rides as road
import soundfile
import soxr
from common import DATA, EMODB, ROOT, main, manifest, run_json, scratch

from voxcascade.audio import voices
from voxcascade.corpora import read_audio
from voxcascade.edge import load_model
from voxcascade.export.joining import build
from voxcascade.export.stream import stream_file
from voxcascade.features import frame_tracks
from voxcascade.features.sets import feature_set
from voxcascade.hierarchy.state import load_state

BARE_SCRIPT = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
numpy.save(sys.argv[3], [session.run(["probabilities"], {"audio": w[None]})[0][0] for w in numpy.load(sys.argv[2]).values()])
"""


def nearest(times, values, wanted):
    return np.nan_to_num(values[abs(times[:, None] - wanted).argmin(axis=0)])


def pitch():
    found, true = {"ours": [], "Praat": []}, []
    for path in sorted(DATA.glob("pitch/*.wav")):
        sound, reference = read_audio(path), np.loadtxt(path.with_suffix(".f0ref"))
        tracks, praat = frame_tracks(sound), parselmouth.Sound(sound.astype(float), 16_000).to_pitch(0.01)
        times = 0.015 * np.arange(len(reference))
        found["ours"] += list(nearest(tracks["time_s"], tracks["f0"], times))
        found["Praat"] += list(nearest(praat.xs(), praat.selected_array["frequency"], times))
        true += list(reference)
    true = np.array(true)
    for name, hz in found.items():
        hz = np.array(hz)
        both = (hz > 0) & (true > 0)
        print(
            f"  {name}: gross errors {np.mean(abs(hz[both] / true[both] - 1) > 0.2):.2%}, voicing errors {np.mean((hz > 0) != (true > 0)):.2%}"
        )


def formants():
    names = ("f1", "f2", "f3")
    for voice, pitches, tract in (("low", range(85, 160, 10), 1.0), ("high", range(180, 300, 15), 1.17)):
        errors = [
            [np.nanmedian(abs(tracks[name] / hz - 1)) for name, hz in zip(names, vowel, strict=True)]
            for f0_hz in pitches
            for vowel in voices.VOWELS_HZ * tract
            for tracks in [frame_tracks(voices.vowel(np.full(8000, float(f0_hz)), vowel))]
        ]
        print(
            f"  synthetic vowels, {voice} voices, median error of F1 to F3, %: {np.round(100 * np.median(errors, axis=0), 1)}"
        )
    gaps = []
    for row in manifest(EMODB)[::5].itertuples():
        sound = read_audio(row.file)
        tracks, ceiling = frame_tracks(sound), 5500 if row.gender == "female" else 5000
        praat = parselmouth.Sound(sound.astype(float), 16_000).to_formant_burg(0.01, maximum_formant=ceiling)
        for frame in np.flatnonzero(tracks["voiced"])[::3]:
            gaps.append(
                [
                    tracks[name][frame] / praat.get_value_at_time(n, tracks["time_s"][frame]) - 1
                    for n, name in enumerate(names, 1)
                ]
            )
    print(f"  against Praat on Emo-DB, median difference, %: {np.round(100 * np.nanmedian(np.abs(gaps), axis=0), 1)}")


def parity():
    """BARE_PYTHON may name another interpreter's command: a venv with only onnxruntime and numpy, or an emulated one."""
    clips = [read_audio(path) for path in manifest(EMODB)["file"]]
    with scratch() as folder:
        run_json("fit", EMODB, output=folder / "run")
        model, estimator = load_model(folder / "run"), load_state(folder / "run")
        features, windows = (
            feature_set("classic", model.info.task["front_end"], seconds=3),
            [clip[:48_000] for clip in clips],
        )
        values = np.stack([features(window) for window in windows])
        expected = estimator.predict_proba(values)
        alone = build(estimator, features, replace(model.info, input="features"))
        print(f"  ONNX against Python, same features: {abs(alone.run(values)[:, :2] - expected).max():.1g}")
        np.savez(folder / "windows.npz", *windows)
        python = os.environ.get("BARE_PYTHON", sys.executable).split()
        subprocess.run(
            [*python, "-c", BARE_SCRIPT, folder / "run/model.onnx", folder / "windows.npz", folder / "p.npy"],
            check=True,
        )
        gaps = abs(np.load(folder / "p.npy") - expected).max(axis=1)
        print(
            f"  from audio: within 1e-3 on {np.mean(gaps <= 1e-3):.1%} of clips; largest {gaps.max():.1g}", flush=True
        )


def stream():
    """The starter's stream on five minutes of a ride, in BARE_PYTHON as for `parity`, against this machine."""
    pcm = soundfile.read(road.rides()["path"].iloc[-1], 300 * 16_000, dtype="int16")[0].tobytes()
    with scratch() as folder:
        (folder / "alarm.onnx").write_bytes(stream_file(load_model("starter")))
        example = [ROOT / "examples/device_loop.py", folder / "alarm.onnx"]
        for python in (sys.executable, os.environ.get("BARE_PYTHON", sys.executable)):
            done = subprocess.run([*python.split(), *example], input=pcm, capture_output=True, check=True)
            print(" ", *done.stdout.decode().split(), flush=True)


def stability():
    clips = [read_audio(path) for path in manifest(EMODB)["file"]]
    with scratch() as folder:
        run_json("fit", EMODB, output=folder / "run")
        model = load_model(folder / "run")

        def verdicts(sounds, model=model):
            return np.array([model.score_clip(sound)["class"].argmax() for sound in sounds])

        run_json("fit", EMODB.parents[1] / "ravdess/manifest.csv", output=folder / "other")
        for name, own in (("trained on Emo-DB", model), ("trained on RAVDESS", load_model(folder / "other"))):
            print(
                f"  verdicts that flip when the first 5 ms are cut, {name}: {np.mean(verdicts(clips, own) != verdicts([c[80:] for c in clips], own)):.1%}"
            )
        before = verdicts(clips)
        formats = [
            ("WAV", "PCM_24", 48_000),
            ("WAV", "PCM_16", 44_100),
            ("WAV", "FLOAT", 96_000),
            ("RF64", "PCM_32", 192_000),
            ("FLAC", "PCM_16", 22_050),
        ]
        formats += [
            ("WAV", "PCM_U8", 16_000),
            ("WAV", "ULAW", 8000),
            ("MP3", "MPEG_LAYER_III", 16_000),
            ("OGG", "VORBIS", 16_000),
            ("OGG", "OPUS", 16_000),
        ]
        for form, subtype, rate in formats:

            def saved(clip, form=form, subtype=subtype, rate=rate):
                soundfile.write(
                    folder / "clip", soxr.resample(clip, 16_000, rate).clip(-1, 1), rate, subtype, format=form
                )
                return read_audio(folder / "clip")

            print(
                f"  same verdict as {form} {subtype} {rate} Hz: {np.mean(verdicts(map(saved, clips)) == before):.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main([pitch, formants, parity, stream, stability])
