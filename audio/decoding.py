"""Recordings as blocks of mono float32 samples."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
import xxhash
from numpy.typing import ArrayLike, NDArray

from ..support.errors import VoxError

SUFFIXES = frozenset(
    (
        ".wav .wave .rf64 .w64 .flac .ogg .oga .opus .mp3 .m4a .aac .aif .aiff .au .caf .wma .amr .mp4 .m4v "
        ".mov .mkv .webm .avi .3gp"
    ).split()
)
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4_000, 384_000
BLOCK_VALUES = 2**19
_CONTAINERS = "wav,w64,flac,ogg,mp3,mov,aac,aiff,au,caf,asf,amr,matroska,avi"
"""FFmpeg's playlist formats are left out: they would open other files and addresses."""


class AudioError(VoxError):
    """One recording cannot be used. A corpus can go on without it."""


def find_audio(source: Path) -> list[Path]:
    """The file itself, or the recordings under a folder, in name order and without hidden ones."""
    if not source.exists():
        raise VoxError(f"{source}: no such file or folder.")
    if not source.is_dir():
        return [source]
    found, visited = [], set()
    for folder, folders, names in os.walk(source, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [Path(folder, name) for name in names if name[0] != "." and Path(name).suffix.lower() in SUFFIXES]
    if not found:
        raise VoxError(f"{source}: holds no recordings.")
    return sorted(found)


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


def mono(frames: NDArray, channel: int | None) -> NDArray:
    """(frames, channels) -> (frames,): the mean, or one channel counted from 1."""
    count = frames.shape[1]
    if channel or count == 1:
        return np.ascontiguousarray(frames[:, (channel or 1) - 1])
    return frames @ np.full(count, 1 / count, np.float32)


@dataclass
class Recording:
    """A file to decode. The fields after `channel` are filled in as it is read."""

    path: Path
    channel: int | None = None
    rate: int = 0
    channels: int = 0
    frames: int = 0
    peak: float = 0.0
    digest: str = ""
    """Of the samples, so the same in any lossless format. Empty for digital silence."""

    def blocks(self, rate: int) -> Iterator[NDArray]:
        return (block for (block,) in self.blocks_at([rate]))

    def blocks_at(self, rates: Sequence[int]) -> Iterator[tuple[NDArray, ...]]:
        """Each block at each of the rates."""
        source = self.native_blocks()
        copies = itertools.tee(itertools.chain([next(source)], source), len(rates))
        streams = [resample(copy, source_rate=self.rate, rate=rate) for copy, rate in zip(copies, rates, strict=True)]
        yield from itertools.zip_longest(*streams, fillvalue=np.zeros(0, np.float32))

    def native_blocks(self) -> Iterator[NDArray]:
        if not self.path.is_file():
            raise AudioError(f"{self.path}: no such file.")
        digest = xxhash.xxh3_64()
        for frames in self._decode():
            block = mono(frames, self.channel)
            peak = max(block.max(initial=0), -block.min(initial=0))
            if not np.isfinite(peak):
                raise AudioError(f"{self.path}: holds NaN or infinite samples.")
            self.frames, self.peak = self.frames + len(block), max(self.peak, float(peak))
            digest.update(block.data)
            yield block
        if not self.frames:
            raise AudioError(f"{self.path}: holds no audio.")
        self.digest = digest.hexdigest() if self.peak else ""

    def _decode(self) -> Iterator[NDArray]:
        # libsndfile is much the faster on short clips; FFmpeg reads what it cannot.
        if self.path.suffix.lower() == ".mp3":  # libsndfile's decoder would print its own complaints
            yield from self._decode_with_ffmpeg(unfinished=False)
            return
        try:
            file = soundfile.SoundFile(os.fsencode(self.path) if os.name == "posix" else self.path)
        except soundfile.SoundFileError:
            yield from self._decode_with_ffmpeg(unfinished=False)
            return
        with file:
            unfinished = file.format in ("WAV", "WAVEX", "RF64") and (not file.frames or self._outruns_its_header())
            # Without a length tag libsndfile guesses an MP3's length, and stops there.
            if unfinished or file.format == "MP3":
                yield from self._decode_with_ffmpeg(unfinished=unfinished)
                return
            self._accept(file.samplerate, file.channels)
            try:
                while len(frames := file.read(BLOCK_VALUES // file.channels, dtype="float32", always_2d=True)):
                    yield frames
            except soundfile.SoundFileError as error:
                raise AudioError(f"{self.path}: the audio is damaged or cut short.") from error

    def _outruns_its_header(self) -> bool:
        with self.path.open("rb") as file:
            head = file.read(8)
        return head[:4] == b"RIFF" and int.from_bytes(head[4:], "little") + 1024 < self.path.stat().st_size

    def _decode_with_ffmpeg(self, *, unfinished: bool) -> Iterator[NDArray]:
        import av

        options = {"format_whitelist": _CONTAINERS} | ({"ignore_length": "1"} if unfinished else {})
        try:
            with av.open(str(self.path.absolute()), options=options) as container:
                if not container.streams.audio:
                    raise AudioError(f"{self.path}: has no sound track.")
                converter = None
                for frame in container.decode(audio=0):
                    if converter is None:
                        self._accept(frame.sample_rate, frame.layout.nb_channels)
                        converter = av.AudioResampler("flt", frame_size=BLOCK_VALUES // self.channels)
                    yield from (part.to_ndarray().reshape(-1, self.channels) for part in converter.resample(frame))
                for part in converter.resample(None) if converter else ():
                    yield part.to_ndarray().reshape(-1, self.channels)
        except AudioError:
            raise
        except (av.FFmpegError, ValueError) as error:
            cause = "is empty" if not self.path.stat().st_size else "not audio that can be read, or damaged"
            raise AudioError(f"{self.path}: {cause}.") from error

    def _accept(self, rate: int, channels: int) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise AudioError(f"{self.path}: its sample rate, {rate} Hz, is outside {MIN_RATE} to {MAX_RATE} Hz.")
        if channels > MAX_CHANNELS:
            raise AudioError(f"{self.path}: has {channels} channels; the limit is {MAX_CHANNELS}.")
        if (self.channel or 1) > channels:
            raise AudioError(f"{self.path}: has no channel {self.channel}, only {channels}.")
        self.rate, self.channels = rate, channels


def stated_seconds(path: Path) -> float:
    """The length that a file's header states, for planning. 0 if it has none, or cannot be read."""
    with suppress(soundfile.SoundFileError, OSError):
        if path.suffix.lower() != ".mp3":
            return soundfile.info(os.fsencode(path) if os.name == "posix" else path).duration
    import av

    with (
        suppress(av.FFmpegError),
        av.open(str(path.absolute()), options={"format_whitelist": _CONTAINERS}) as container,
    ):
        return (container.duration or 0) / av.time_base
    return 0


def read_audio(
    path: str | Path, *, rate: int = 16_000, channel: int | None = None, start_s: float = 0, most_s: float | None = None
) -> NDArray:
    """Mono float32 at `rate`: the whole recording, or up to `most_s` seconds of it from `start_s`."""
    blocks, skip, left = [], round(start_s * rate), sys.maxsize if most_s is None else round(most_s * rate)
    for block in Recording(Path(path), channel).blocks(rate):
        blocks.append(block[skip:][:left].copy())
        skip, left = max(skip - len(block), 0), left - len(blocks[-1])
        if not left:
            break
    return np.concatenate(blocks)
