"""Recordings as blocks of mono float32 samples."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
import soxr
import xxhash
from numpy.typing import ArrayLike, NDArray

from ..support.errors import VoxError, fault
from . import ogg, wav
from .mixing import mean_of, mix

VERSION = 2
"""Raise it whenever a file may decode to other samples: cached features are keyed by it."""
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4_000, 384_000
BLOCK_VALUES = 2**19
_UNSTATED_FRAMES = 2**60
"""libsndfile gives more than this for a stream of unknown length."""


class AudioError(VoxError):
    """One recording cannot be used. A corpus can go on without it."""


def as_waveform(samples: ArrayLike) -> NDArray[np.float32]:
    """Mono float32 from an array. Integers are scaled from their type's range to -1..1."""
    array = np.asarray(samples)
    if array.ndim != 1 or array.dtype.kind not in "iuf":
        raise VoxError(f"audio must be one channel of numbers, not {array.dtype} of shape {array.shape}.")
    if array.dtype.kind != "f":
        if array.dtype.itemsize == 8 and array.size:
            raise VoxError("64-bit integer audio has no known full scale. Pass int16, int32, or floats in -1..1.")
        half = 2.0 ** (8 * array.dtype.itemsize - 1)
        array = array / half - (array.dtype.kind == "u")
    array = array.astype(np.float32, copy=False)
    if not np.isfinite(array).all():
        raise VoxError("audio holds NaN or infinite samples.")
    return array


def resample(blocks: Iterable[NDArray], *, source_rate: int, rate: int) -> Iterator[NDArray]:
    if source_rate == rate:
        yield from blocks
        return
    resampler = soxr.ResampleStream(source_rate, rate, 1)
    for block in blocks:
        yield resampler.resample_chunk(block)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


@dataclass
class Recording:
    """A file to decode. The fields after `quiet` are filled in as it is read."""

    path: Path
    channel: int | None = None
    quiet: bool = False
    """Leave it to the caller to tell the `losses`."""
    rate: int = 0
    frames: int = 0
    peak: float = 0.0
    digest: str = ""
    """Of the samples, so the same in any lossless format. Empty for digital silence."""
    losses: list[str] = field(default_factory=list)

    def blocks(self, rate: int) -> Iterator[NDArray]:
        return (block for (block,) in self.blocks_at([rate]))

    def blocks_at(self, rates: Sequence[int]) -> Iterator[tuple[NDArray, ...]]:
        """Each block at each of the rates."""
        source = self.native_blocks()
        begun = itertools.chain([next(source)], source)  # the first block tells the rate
        # `tee` lets go of its blocks only some fifty at a time, which would double the memory of `detect`.
        copies = itertools.tee(begun, len(rates)) if len(rates) > 1 else (begun,)
        streams = [resample(copy, source_rate=self.rate, rate=rate) for copy, rate in zip(copies, rates, strict=True)]
        yield from itertools.zip_longest(*streams, fillvalue=np.zeros(0, np.float32))

    def native_blocks(self) -> Iterator[NDArray]:
        if not self.path.is_file():
            raise AudioError(f"{self.path}: no such file.")
        digest = xxhash.xxh3_64()

        def checked(source: Iterable[NDArray]) -> Iterator[NDArray]:
            for frames in source:
                check_format(self.path, self.rate, frames.shape[1], None if self.frames else self.channel)
                plain = mean_of(frames, self.channel)
                heard = plain if self.channel else frames
                peak = max(heard.max(initial=0), -heard.min(initial=0))
                if not np.isfinite(peak):
                    raise AudioError(f"{self.path}: holds NaN or infinite samples.")
                # Of the plain mean, as stored tables and models have it, unless nothing is left of that.
                cancelled = frames.shape[1] > 1 and peak and not plain.any()
                digest.update((np.ascontiguousarray(frames) if cancelled else plain).data)
                self.frames, self.peak = self.frames + len(frames), max(self.peak, float(peak))
                yield frames

        source = checked(self._decode())
        first = list(itertools.islice(source, 1))
        yield from filter(len, mix(itertools.chain(first, source), rate=self.rate, channel=self.channel))
        if not self.frames:
            raise AudioError(f"{self.path}: holds no audio.")
        self.digest = digest.hexdigest() if self.peak else ""
        if self.losses and not self.quiet:
            tell_losses(self.path, "; ".join(self.losses))

    def _decode(self) -> Iterator[NDArray]:
        """libsndfile is much the faster on short clips, so it reads what it reads rightly, and FFmpeg the rest."""
        links, plain = [0], True
        with self.path.open("rb") as file:
            if not (head := file.read(12)):
                raise AudioError(f"{self.path}: is empty.")
            form = wav.read_header(file.read) if head[:4] in wav.MAGIC and head[8:] == b"WAVE" else None
            if form and form.subtype and (self._is_odd_wav(file, form) or form.subtype == "PCM_16"):
                self.rate = form.rate
                check_format(self.path, form.rate, form.channels, self.channel)
                # Asking for a whole block costs a short clip more than reading it does.
                block_bytes = min(BLOCK_VALUES * form.width, os.fstat(file.fileno()).st_size)
                yield from wav.read_frames(file.read, form, block_bytes=block_bytes)
                return
        if head[:4] == b"OggS":
            links, plain, damaged = ogg.survey(self.path)
            if damaged:
                self.losses.append("it is damaged or cut off")
        # Of MP3, libsndfile would guess the length, and its decoder print its own complaints.
        if plain and head[:3] != b"ID3" and head[0] != 0xFF and self.path.suffix.lower() != ".mp3":
            with suppress(soundfile.SoundFileError), soundfile.SoundFile(_native(self.path)) as sound:
                self.rate, size = sound.samplerate, BLOCK_VALUES // sound.channels
                while sound.format != "MP3" and sound.frames < _UNSTATED_FRAMES:
                    if not len(frames := sound.read(size, dtype="float32", always_2d=True)):
                        break
                    yield frames
                if self.frames == sound.frames and (self.frames or form):
                    return
        yield from self._decode_with_ffmpeg(links)

    def _is_odd_wav(self, file: BinaryIO, form: wav.Format) -> bool:
        """Whether libsndfile would misread it. `file` stands at the first sample."""
        start, size = file.tell(), form.size
        present = os.fstat(file.fileno()).st_size - start
        if size and present < size:
            seconds = np.array([present, size]) / form.frame_bytes / max(form.rate, 1)
            self.losses.append("it is cut off after {:.1f} of {:.1f} s".format(*seconds))
        if not size or present <= size:
            return form.low_24 or not size
        file.seek(start + size)
        following = file.read(wav.TAG_BYTES)
        file.seek(start)
        if following.startswith(b"RIFF"):
            self.losses.append("another WAV file is joined to its end, and is not heard")
        return form.low_24 or not wav.ends_the_audio(following)

    def _decode_with_ffmpeg(self, links: Sequence[int]) -> Iterator[NDArray]:
        """Goes on from where libsndfile gave up, if it began."""
        from .ffmpeg import Decoder, Unreadable

        decoder, skip = Decoder(self.path, block_values=BLOCK_VALUES, links=links), self.frames
        try:
            for frames in decoder.frames():
                self.rate = decoder.rate
                if skip < len(frames):
                    yield frames[skip:]
                skip = max(skip - len(frames), 0)
        except Unreadable as error:
            raise AudioError(f"{self.path}: {error}.") from error
        self.losses += decoder.losses


def check_format(name: object, rate: int, channels: int, channel: int | None) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"{name}: its sample rate, {rate} Hz, is outside {MIN_RATE} to {MAX_RATE} Hz.")
    if not 0 < channels <= MAX_CHANNELS:
        raise AudioError(f"{name}: has {channels} channels; the limit is {MAX_CHANNELS}.")
    if (channel or 1) > channels:
        raise AudioError(f"{name}: has no channel {channel}, only {channels}.")


def tell_losses(path: Path | str, losses: str) -> None:
    fault("partly heard", f"{path}: {losses}.")


def _native(path: Path) -> bytes | Path:
    return os.fsencode(path) if os.name == "posix" else path


def stated_seconds(path: Path) -> float:
    """The length that a file's header states, for planning. 0 if it has none, or cannot be read."""
    with suppress(soundfile.SoundFileError, OSError):
        if path.suffix.lower() != ".mp3" and (info := soundfile.info(_native(path))).frames < _UNSTATED_FRAMES:
            return info.duration
    from . import ffmpeg

    return ffmpeg.stated_seconds(path)


def read_audio(
    path: str | Path, *, rate: int = 16_000, channel: int | None = None, start_s: float = 0, most_s: float | None = None
) -> NDArray:
    """Read a recording as one channel.

    Parameters
    ----------
    path : str or Path
        Any audio or video file that FFmpeg plays.
    rate : int
        The sample rate to give it, in Hz.
    channel : int, optional
        One channel, counted from 1. By default all are mixed.
    start_s, most_s : float
        Where to begin, and how much to read at most, in seconds.

    Returns
    -------
    float32 array of shape (samples,)
        Full scale is -1 to 1.

    Examples
    --------
    >>> read_audio("ride.wav", start_s=10, most_s=3)
    """
    blocks, skip, left = [], round(start_s * rate), sys.maxsize if most_s is None else round(most_s * rate)
    for block in Recording(Path(path), channel).blocks(rate):
        blocks.append(block[skip:][:left].copy())
        skip, left = max(skip - len(block), 0), left - len(blocks[-1])
        if not left:
            break
    return np.concatenate(blocks)
