"""Audio from a pipe, and stopping cleanly."""

import io
import re
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..audio import wav
from ..audio.decoding import check_format, resample
from ..audio.mixing import mix
from ..support.errors import VoxError
from .faults import LASTING_S, Fault

_NAME = "standard input"
_PROBED_BYTES = 8192
_OTHER_FORMATS = re.compile(
    rb"fLaC|OggS|ID3[\x02-\x04]|FORM|caff|\.snd|riff|RIF[FX]|NIST|#!AMR|FLV\x01|wvpk|MAC |TTA1|Creative"
    rb"|\x1aE\xdf\xa3|0&\xb2u|....(ftyp|moov|mdat|moof|styp)",
    re.S,
)


def read_pcm(
    pipe: io.BufferedReader, *, source_rate: int, channels: int, channel: int | None, rate: int
) -> Iterator[NDArray]:
    """Audio as it arrives: WAV, or else signed 16-bit little-endian samples in the format that is given."""
    form, head = wav.Format(source_rate, channels), pipe.read(12)
    if head[:4] in wav.MAGIC and head[8:] == b"WAVE":
        stated, head = wav.read_header(pipe.read), b""
        if not (stated and stated.subtype):
            raise VoxError(f"{_NAME}: is WAV, but damaged or compressed. Pipe it through: ffmpeg -i - -f wav -")
        form = stated
    elif head:
        from ..audio.ffmpeg import is_encoded

        head += pipe.read(_PROBED_BYTES)
        if _OTHER_FORMATS.match(head) or is_encoded(head):
            raise VoxError(
                f"{_NAME}: is neither WAV nor raw PCM. Give the file's name, or pipe it through: ffmpeg -i - -f wav -"
            )
    check_format(_NAME, form.rate, form.channels, channel)
    waiting = [head] if head else []
    frames = wav.read_frames(lambda size: waiting.pop() if waiting else pipe.read1(size), form, block_bytes=2**18)
    # One bad sample from a driver must not end a monitor.
    finite = (np.nan_to_num(block, copy=False, posinf=0, neginf=0) for block in frames)
    yield from filter(len, resample(mix(finite, rate=form.rate, channel=channel), source_rate=form.rate, rate=rate))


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
            except StopIteration, KeyboardInterrupt:
                return
            finally:
                self._waiting = False
            yield block
