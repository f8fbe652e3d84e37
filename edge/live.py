"""Audio from a pipe, and stopping cleanly."""

import io
import signal
import threading
import time
import wave
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..audio.decoding import MAX_CHANNELS, MAX_RATE, MIN_RATE, as_waveform, mono, resample
from ..support.errors import VoxError
from .faults import LASTING_S, Fault

_SAMPLE_TYPES = {1: "u1", 2: "<i2", 4: "<i4"}
_COMPRESSED = (b"fLaC", b"OggS", b"ID3\x03", b"ID3\x04")


def read_pcm(
    pipe: io.BufferedReader, *, source_rate: int, channels: int, channel: int | None, rate: int
) -> Iterator[NDArray]:
    """Signed 16-bit little-endian samples as they arrive. A WAV header, as arecord writes, overrides the format."""
    width, head = 2, pipe.peek(4)[:4]
    if head in _COMPRESSED:
        raise VoxError("standard input: holds compressed audio. Pipe raw PCM or WAV, or give the file's name.")
    if head == b"RIFF":
        try:
            header = wave.Wave_read(pipe)
        except (wave.Error, EOFError) as error:
            raise VoxError(
                "standard input: not plain PCM WAV. Record with: arecord -t raw -f S16_LE -r 16000"
            ) from error
        source_rate, channels, width = header.getframerate(), header.getnchannels(), header.getsampwidth()
    if (
        width not in _SAMPLE_TYPES
        or not MIN_RATE <= source_rate <= MAX_RATE
        or not (channel or 1) <= channels <= MAX_CHANNELS
    ):
        raise VoxError(
            f"standard input: cannot read channel {channel or 1} of {channels} at {source_rate} Hz, {8 * width} bit."
        )

    def blocks() -> Iterator[NDArray]:
        held = b""
        while received := pipe.read1(2**18):
            held += received
            whole = len(held) - len(held) % (width * channels)
            yield mono(as_waveform(np.frombuffer(held[:whole], _SAMPLE_TYPES[width])).reshape(-1, channels), channel)
            held = held[whole:]

    yield from resample(blocks(), source_rate=source_rate, rate=rate)


def watch_for_stalls(blocks: Iterable[NDArray], *, rate: int, on_fault: Callable[[Fault], None]) -> Iterator[NDArray]:
    """Pass the blocks on. A read that blocks cannot speak for itself, so a second thread times each wait."""
    lock, finished = threading.Lock(), threading.Event()
    samples, stalled = 0, False
    waiting_since: float | None = time.monotonic()

    def watch() -> None:
        nonlocal stalled
        while not finished.wait(0.25):
            with lock:
                if not stalled and waiting_since and time.monotonic() - waiting_since > LASTING_S:
                    stalled = True
                    on_fault(Fault("stalled", samples / rate))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        for block in blocks:
            with lock:
                if stalled:
                    on_fault(Fault("stalled", samples / rate, samples / rate))
                stalled, waiting_since, samples = False, None, samples + len(block)
            yield block
            waiting_since = time.monotonic()
    finally:
        finished.set()
        watcher.join()


class Interruptible:
    """Inside, Ctrl-C or SIGTERM ends the audio rather than the program, so no event is cut in half."""

    def __init__(self) -> None:
        self.stopped = self._waiting = False

    def __enter__(self) -> Self:
        self._previous = {number: signal.signal(number, self._stop) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _stop(self, number: int, frame: FrameType | None) -> None:
        self.stopped = True
        if self._waiting:
            self._waiting = False
            raise KeyboardInterrupt

    def until_stopped(self, blocks: Iterable[NDArray]) -> Iterator[NDArray]:
        source = iter(blocks)
        while not self.stopped:
            try:
                self._waiting = True
                block = next(source)
            except (StopIteration, KeyboardInterrupt):
                return
            finally:
                self._waiting = False
            yield block
