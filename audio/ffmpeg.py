"""Any container through FFmpeg: the track that a player plays, at the times that it shows."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

CONTAINERS = "wav,w64,flac,ogg,mp3,mov,aac,ac3,eac3,aiff,au,caf,asf,amr,matroska,avi,mpegts,mpeg,flv,mxf,nistsphere,"
CONTAINERS += "wv,ape,tta,voc"
"""FFmpeg's playlist formats are left out: they would open other files and addresses."""
_BARE_STREAMS = ("mp3", "aac", "ac3", "eac3", "amr")
"""They have no clock and state no length; FFmpeg guesses both."""
JITTER_S = 0.1
JUMP_S = 10
"""Where a format's clock may jump, as in MPEG-TS, FFmpeg takes a longer gap for a jump, and so do we."""


class Unreadable(Exception):
    """The message is the cause."""


def _open(source: Any) -> Any:
    return av.open(source, "r", options={"format_whitelist": CONTAINERS, "protocol_whitelist": "file,subfile"})


def stated_seconds(path: Path) -> float:
    with suppress(av.FFmpegError), _open(str(path.absolute())) as container:
        return (container.duration or 0) / av.time_base
    return 0


def is_encoded(head: bytes) -> bool:
    """Whether a stream's first bytes decode as a format without a header, such as MP3 or MPEG-TS."""
    with suppress(av.FFmpegError), _open(io.BytesIO(head)) as container:
        if container.format.name not in _BARE_STREAMS:
            return True
        # Raw samples can pass for one frame by chance, but not for several from the first byte on.
        packets = [packet for packet in container.demux() if packet.size][:-1]
        return len(packets) > 1 and all(packet.decode() is not None for packet in packets[:3])
    return False


class Decoder:
    """`frames` gives (frames, channels) at `rate`, with silence in the file's gaps. `losses` says what is missing."""

    def __init__(self, path: Path, *, block_values: int, links: Sequence[int] = (0,)) -> None:
        """`links` are the places, in bytes, at which the streams of a chain begin."""
        self.rate = 0
        self.losses: list[str] = []
        self._name, self._links, self._block_values = str(path.absolute()), links, block_values
        self._seconds = self._silence_s = self._first_gap_s = 0.0
        self._bad_packets = 0

    def frames(self) -> Iterator[NDArray]:
        for start, end in zip(self._links, [*self._links[1:], 0], strict=True):
            name = f"subfile,,start,{start},end,{end},,:{self._name}" if len(self._links) > 1 else self._name
            try:
                with _open(name) as container:
                    yield from self._convert(self._timed(container))
            except av.FFmpegError as error:
                if not self._seconds:
                    raise Unreadable("not audio that can be read, or damaged") from error
                self.losses.append(f"it cannot be read past {self._seconds:.1f} s")
        if self._bad_packets and not self._seconds:
            raise Unreadable("not audio that can be read, or damaged")
        if self._bad_packets:
            self.losses.append(
                f"{self._bad_packets} damaged packet{'s are' if self._bad_packets > 1 else ' is'} left out"
            )
        if self._silence_s > JITTER_S:
            self.losses.append(f"{self._silence_s:.1f} s have no sound, the first at {self._first_gap_s:.1f} s")

    def _timed(self, container: Any) -> Iterator[Any]:
        """Decoded frames, and between them the seconds of each gap."""
        if not container.streams.audio:
            raise Unreadable("has no sound track")
        stream = container.streams.best("audio") or container.streams.audio[0]
        if len(tracks := container.streams.audio) > 1:
            self.losses.append(
                f"of its {len(tracks)} sound tracks, only number {tracks.index(stream) + 1} is heard, as in a player"
            )
        stated_s = (container.duration or 0) / av.time_base
        may_jump = container.format.flags & av.format.Flags.ts_discont.value
        longest_gap_s = JUMP_S if may_jump or not stated_s else stated_s
        began_s, zero = self._seconds, (container.start_time or 0) / av.time_base - self._seconds
        slack_s, is_bare = JITTER_S, container.format.name in _BARE_STREAMS
        for packet in container.demux(stream):
            try:
                decoded = packet.decode()
            except av.FFmpegError:
                self._bad_packets, slack_s = self._bad_packets + 1, 0.005
                continue
            for frame in decoded:
                late_s = 0 if frame.time is None else frame.time - zero - self._seconds
                if is_bare and slack_s == JITTER_S:
                    zero, late_s = zero + late_s, 0
                is_first = self._seconds == began_s
                self.rate = self.rate or frame.sample_rate
                if slack_s < late_s <= (max(stated_s, JUMP_S) if is_first else longest_gap_s):
                    self._first_gap_s = self._first_gap_s if self._silence_s else self._seconds
                    self._seconds, self._silence_s = self._seconds + late_s, self._silence_s + late_s
                    yield late_s, frame.layout.nb_channels
                elif abs(late_s) > 5 * JITTER_S:
                    zero += late_s
                self._seconds, slack_s = self._seconds + frame.samples / frame.sample_rate, JITTER_S
                yield frame
        if stream.duration or len(container.streams) == 1:
            stated_s = float(stream.duration * stream.time_base) if stream.duration else stated_s
            # An MP3 that states its encoder's delay states its length too.
            if (stream.start_time or not is_bare) and self._seconds - began_s < stated_s - 5 * JITTER_S:
                self.losses.append(f"it is cut off after {self._seconds:.1f} of {began_s + stated_s:.1f} s")

    def _convert(self, timed: Iterator[Any]) -> Iterator[NDArray]:
        converter, form = None, None
        try:
            for item in timed:
                is_gap = isinstance(item, tuple)
                own = None if is_gap else (item.sample_rate, item.layout.name, item.format.name)
                if is_gap or own != form:
                    yield from _arrays(converter, None)
                    channels = item[1] if is_gap else item.layout.nb_channels
                    size, form = self._block_values // channels, own
                    converter = None if is_gap else av.AudioResampler("flt", rate=self.rate, frame_size=size)
                if is_gap:
                    total = round(item[0] * self.rate)
                    yield from (np.zeros((min(size, total - at), channels), np.float32) for at in range(0, total, size))
                else:
                    item.pts = None
                    yield from _arrays(converter, item)
        except av.FFmpegError:
            yield from _arrays(converter, None)
            raise
        yield from _arrays(converter, None)


def _arrays(converter: Any, frame: Any) -> Iterator[NDArray]:
    if not converter:
        return
    for part in converter.resample(frame):
        yield part.to_ndarray().reshape(part.samples, -1)
