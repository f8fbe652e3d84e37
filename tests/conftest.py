import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import forking
import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import settings
from threadpoolctl import threadpool_limits

from voxcascade.audio import voices

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
RATE = 16_000

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["VOXCASCADE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    """The matrices here are small, so more threads only wait for each other."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("VOXCASCADE_NEEDS_DATA") else pytest.skip)("no real audio in ../shared/data")
    return DATA


def command(*arguments):
    return [sys.executable, str(ROOT / "cli.py"), *map(str, arguments)]


def cli(*arguments, ok=True, **options):
    if options or not forking.IS_POSSIBLE:
        done = subprocess.run(command(*arguments), capture_output=True, check=False, **options)
    else:
        done = forking.run(command(*arguments)[1:])
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    if "Traceback" in done.stderr:
        pytest.fail(done.stderr[-900:])
    assert (done.returncode == 0) == ok, done.stderr
    return done


def refusal(*arguments, **options):
    """The one error line of a command that must fail."""
    done = cli(*arguments, ok=False, **options)
    (line,) = [line for line in done.stderr.splitlines() if not line.startswith("note: ")]
    assert line.startswith("error: ")
    assert not done.stdout
    return line


def cache_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("*/*.db"))


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def speech(mood="neutral", seconds=2.0, seed=0, f0_hz=120):
    return voices.utterance(np.random.default_rng(seed), f0_hz=f0_hz, tract=1, mood=mood, seconds=seconds)


def write(path, samples=None, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path,
        speech(seconds=0.5, seed=list(str(path.parts[-3:]).encode())) if samples is None else samples,
        rate,
        **options,
    )
    return path


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """Six synthetic speakers, four moods, three takes."""
    return voices.write_corpus(tmp_path_factory.mktemp("voices"), takes=3)


@pytest.fixture(scope="session")
def run(manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "fit"
    cli("fit", manifest, "--hierarchical", "-o", folder)
    return folder


@pytest.fixture(scope="session")
def ride(tmp_path_factory):
    """40 s of calm synthetic speech, angry from 12 s to 22 s and from 33 s to the end."""
    parts = [("neutral", 12), ("anger", 10), ("sadness", 11), ("anger", 7)]
    sound = np.concatenate(
        [speech(mood, 1, seed=100 * part + s) for part, (mood, length) in enumerate(parts) for s in range(length)]
    )
    return write(tmp_path_factory.mktemp("ride") / "ride.wav", sound.clip(-1, 1))


@pytest.fixture(scope="session")
def emodb_run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("emodb")
    cli("extract", data / "emodb/manifest.csv", "-o", folder / "emodb.parquet")
    noise = f"{data}/noise/car.wav:0,{data}/noise/babble.wav:10"
    cli("fit", folder / "emodb.parquet", "--hierarchical", "--conditions", noise, "-o", folder / "run")
    return folder / "run"


@pytest.fixture
def rows(manifest):
    """The manifest as a DataFrame, with paths that hold anywhere."""
    frame = pd.read_csv(manifest)
    return frame.assign(file=[str(manifest.parent / name) for name in frame["file"]])
