"""Named test conditions: what a recording would have been in a worse place or through a worse line."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from ..support.cache import file_fingerprint
from ..support.errors import VoxError, listed
from . import noise

STANDARD = "gain:-20,rate:8000,mp3:32,road:0,road:-10,wind:5,fan:10,babble:10"
_MP3_DELAY = 1105
"""Samples that LAME and the decoder add in front. The tag that would say so does not fit in low bit rates."""
_RANGES = {"gain": (-100, 60), "rate": (1000, 48_000), "mp3": (8, 160)}


@dataclass(frozen=True)
class Condition:
    """`gain:DB`, `rate:HZ`, `mp3:KBPS`, or noise as `KIND:SNR` or `FILE:SNR`."""

    name: str
    kind: str
    amount: float
    file: tuple[Path, str] | None = None

    @property
    def key(self) -> list[object]:
        return [1, self.file[1] if self.file else self.kind, self.amount]

    def __call__(self, clip: NDArray, rng: noise.Rng, *, rate: int) -> NDArray:
        if self.kind == "gain":
            # A converter clips at full scale.
            return (clip * np.float32(10 ** (self.amount / 20))).clip(-1, 1)
        if self.kind == "rate":
            return _to_length(soxr.resample(soxr.resample(clip, rate, self.amount), self.amount, rate), len(clip))
        if self.kind == "mp3":
            return _to_length(_through_mp3(clip, rate=rate, kbps=self.amount), len(clip))
        if self.file:
            bed = noise.recorded(*self.file, rate=rate)
        else:
            bed = noise.generated(
                self.kind, int(rng.integers(noise.BEDS_PER_KIND)), seed=0, rate=rate, for_testing=True
            )
        return clip + noise.at_snr(
            noise.excerpt(bed, len(clip), rng), signal_power=noise.power(clip), snr_db=self.amount
        )


def parse_conditions(text: str) -> list[Condition]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    names = [part for name in names for part in (STANDARD.split(",") if name.lower() == "standard" else [name])]
    return [_parse(name) for name in dict.fromkeys(names)]


def _parse(name: str) -> Condition:
    match = re.fullmatch(r"(.+):\s*([+-]?\d+\.?\d*)\s*(?:db|hz|k|kbps)?", name, re.I)
    kind = match[1].lower() if match else ""
    if not match or not (kind in (*_RANGES, *noise.KINDS) or Path(match[1]).is_file()):
        raise VoxError(
            f'unknown condition "{name}". Use standard, gain:DB, rate:HZ, mp3:KBPS, or NOISE:SNR, '
            f"where NOISE is a recording or one of {listed(noise.KINDS)}."
        )
    low, high = _RANGES.get(kind, (-60, 100))
    if not low <= float(match[2]) <= high:
        raise VoxError(f'condition "{name}": the number must be from {low} to {high}.')
    if kind in (*_RANGES, *noise.KINDS):
        return Condition(name, kind, float(match[2]))
    path = Path(match[1]).resolve()
    file = (path, file_fingerprint(path))
    noise.recorded(*file, rate=16_000)
    return Condition(name, "file", float(match[2]), file)


def _to_length(sound: NDArray, length: int) -> NDArray:
    return np.pad(sound[:length], (0, max(length - len(sound), 0)))


def _through_mp3(clip: NDArray, *, rate: int, kbps: float) -> NDArray:
    import av

    encoded = io.BytesIO()
    with av.open(encoded, "w", format="mp3", options={"write_xing": "0"}) as output:
        stream = output.add_stream("mp3", rate=rate, layout="mono", bit_rate=int(kbps * 1000))
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(clip[None]), format="fltp", layout="mono")
        frame.sample_rate = rate
        output.mux(stream.encode(frame) + stream.encode(None))
    encoded.seek(0)
    with av.open(encoded, "r", format="mp3") as source:
        return np.concatenate([part.to_ndarray()[0] for part in source.decode(audio=0)])[_MP3_DELAY:]
