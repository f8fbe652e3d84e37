"""A monitor that cannot hear says so."""

import json
import subprocess

import numpy as np
import pytest
from conftest import RATE, cli, command, write

from voxcascade.corpora import read_audio
from voxcascade.edge import Detector

RNG = np.random.default_rng(0)
DITHER = np.rint(RNG.triangular(-1, 0, 1, 10 * RATE)) / 32768


def faults_in(run, *parts, chunk=4001):
    sound, found = np.concatenate(parts), []
    detector = Detector(run, on_fault=found.append)
    list(detector.run(sound[start : start + chunk] for start in range(0, len(sound), chunk)))
    return [(fault.kind, fault.start, fault.end) for fault in found]


@pytest.fixture(scope="module")
def talk(ride):
    return read_audio(ride)[: 10 * RATE]


@pytest.mark.parametrize("dead", [0 * DITHER, DITHER, DITHER + 0.3], ids=["zeros", "dither", "stuck"])
def test_a_dead_spell_is_told_as_it_begins_and_ends_each_time(run, talk, dead):
    expected = [("dead", 10, None), ("dead", 10, 20), ("dead", 30, None)]
    assert faults_in(run, talk, dead, talk, dead) == faults_in(run, talk, dead, talk, dead, chunk=10**7) == expected


@pytest.mark.parametrize("ceiling", [1, 0.4])
def test_lasting_clipping_is_a_fault_and_one_shout_is_not(run, talk, ceiling):
    clipped = (30 * talk).clip(-1, 1) * ceiling
    assert faults_in(run, talk, clipped, talk) == [("clipping", 10, None), ("clipping", 10, 20)]
    assert faults_in(run, talk, clipped[: 2 * RATE], talk) == []


def test_quiet_or_loud_real_audio_is_no_fault(run, data):
    car = read_audio(data / "noise/car.wav", most_s=25)
    speech = np.concatenate([read_audio(path) for path in sorted(data.glob("emodb/wav/*W*"))[:10]])
    found = faults_in(run, car / car.std() * 10 ** (-70 / 20), speech)
    assert {kind for kind, *_ in found} <= {"unfamiliar"}


def test_unfamiliar_audio_is_noticed_whenever_it_comes(run, talk):
    time = np.arange(40 * RATE) / RATE
    odd, usual = 0.5 * np.sin(2 * np.pi * 6000 * time) * (time % 0.5 < 0.02), np.tile(talk, 7)
    found = faults_in(run, usual, odd, usual, odd)
    assert [(kind, end is None) for kind, _, end in found] == [("unfamiliar", begun) for begun in (True, False, True)]


def test_a_program_is_told_of_a_stall_and_a_mute_while_they_last(run, talk):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command("detect", run, "-", "--json"), **pipes) as live:

        def send(sound, *, lines):
            live.stdin.write((sound * 32767).astype("<i2").tobytes())
            live.stdin.flush()
            rows = [json.loads(live.stdout.readline()) for _ in range(lines)]
            return [(row["fault"], row["start"], row["end"]) for row in rows]

        assert send(talk[: 2 * RATE], lines=1) == [("stalled", 2, None)]
        assert send(np.zeros(6 * RATE), lines=2) == [("stalled", 2, 2), ("dead", 2, None)]
        assert send(talk[:RATE], lines=1) == [("dead", 2, 8)]
        assert b"no signal" in live.communicate(timeout=30)[1]


def test_in_a_recording_a_fault_is_a_notice_and_no_event(run, talk, tmp_path):
    done = cli("detect", run, write(tmp_path / "muted.wav", np.r_[talk, DITHER]), "--json")
    assert (done.stdout, "muted.wav: the microphone gives no signal, since 10.0 s" in done.stderr) == ("", True)
