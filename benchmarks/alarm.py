"""The starter's stream beside silero-vad and a MobileNet, on one thread. Needs the cnn and benchmarks extras.

python benchmarks/alarm.py [against_silero slowest_call memory]

`memory` runs the C example, whose path is in ALARM, on HOURS of rides (default 10).
"""

import os
import subprocess
import time
from importlib.metadata import distribution

import numpy as np
import rides as road
import soundfile
from common import main, race, scratch, seconds_each

from voxcascade.edge import load_model
from voxcascade.export.stream import stream_file
from voxcascade.support.runtime import open_session

RATE = 16_000
EXCERPT_S = 100


def excerpts(seconds):
    """From the middle of every ride."""
    paths = road.rides()["path"].unique()
    return [soundfile.read(path, seconds * RATE, start=300 * RATE, dtype="float32")[0] for path in paths]


def call_times(session, sound, size):
    state, times = np.zeros(session.get_inputs()[1].shape, "f"), []
    for chunk in sound.reshape(-1, size):
        started = time.perf_counter()
        state, *_ = session.run(None, {"audio": chunk, "state": state})
        times.append(time.perf_counter() - started)
    return times


def against_silero():
    ours, sounds = open_session(stream_file(load_model("starter"))), excerpts(EXCERPT_S)
    silero = open_session(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx").read_bytes())

    def voice_detector(sound):
        """It takes 32 ms at a time, after the 4 ms that came before."""
        state, rate = np.zeros((2, 1, 128), "f"), np.array(RATE)
        for start in range(64, len(sound) - 511, 512):
            _, state = silero.run(None, {"input": sound[None, start - 64 : start + 512], "state": state, "sr": rate})

    sizes = (RATE, RATE // 2, 512)
    streams = [(lambda sound, size=size: call_times(ours, sound, size), sounds) for size in sizes]
    peer, *own = race((voice_detector, sounds), *streams, repeats=2)
    for size, seconds in zip(sizes, own, strict=True):
        print(
            f"  chunks of {size / RATE:g} s: {seconds / EXCERPT_S * 1000:.2f} ms a second of audio; {peer / seconds:.2f}x silero-vad"
        )


def slowest_call():
    """Each call's best of three. MobileNet's time leaves out its spectrogram."""
    from voxcascade.reference.catalogue import Training
    from voxcascade.reference.classifier import NetworkClassifier

    values = np.random.default_rng(0).normal(size=(8, 40, 94)).astype("f")
    none = np.zeros(8, bool)
    network = NetworkClassifier("mobilenet", "mfcc", Training(1, thesis_image=True))
    network.fit(values, np.arange(8) % 2, groups=np.arange(8) // 2, sample_weight=np.ones(8), is_copy=none, is_dev=none)
    session, ours = (
        open_session(network.to_onnx().SerializeToString()),
        open_session(stream_file(load_model("starter"))),
    )
    peer = seconds_each(lambda x: session.run(None, {"spectrogram": x[None]}), list(values))
    sound = np.concatenate(excerpts(10))
    slowest = np.min([call_times(ours, sound, RATE) for _ in range(3)], axis=0).max()
    print(f"  {1000 * slowest:.2f} ms; MobileNet at 254x254 {1000 * peer:.1f} ms; 1/{peer / slowest:.1f}")


def memory():
    paths = road.rides()["path"].unique()
    with scratch() as folder:
        (folder / "alarm.onnx").write_bytes(stream_file(load_model("starter")))
        # A child's peak starts at its parent's size, so a shell stands between.
        command = ["sh", "-c", '"$0" "$1" --measure; true', os.environ["ALARM"], folder / "alarm.onnx"]
        for hours in (road.MINUTES / 60, float(os.environ.get("HOURS", 10))):
            print(f"  {hours:g} h: ", end="", flush=True)
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as program:
                for path in np.resize(paths, round(hours * 60 / road.MINUTES)):
                    program.stdin.write(soundfile.read(path, dtype="int16")[0].tobytes())


if __name__ == "__main__":
    main([against_silero, slowest_call, memory])
