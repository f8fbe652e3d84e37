"""WAV as recorders really write it: to a pipe, with no true length, or with 24 bits in four bytes.

libsndfile turns the bytes into samples. It cannot follow a pipe, and believes the header.
"""

import io
import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

MAGIC = (b"RIFF", b"RF64", b"BW64")
UNKNOWN_FROM = 0x7FFF_0000
"""sox, arecord and ffmpeg state a length near 2 or 4 GB when they do not know it."""
_EXTENSIBLE = 0xFFFE
_MOST_HEADER_BYTES = 2**26
_SUBTYPES = {(1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32", (3, 4): "FLOAT", (3, 8): "DOUBLE"}
_SUBTYPES |= {(6, 1): "ALAW", (7, 1): "ULAW"}
_TAG = re.compile(
    rb"\0?(ID3[\x02-\x04]|TAG|APETAGEX|LIST|RIFF|id3 |ID3 |bext|iXML|cue |JUNK|smpl|_PMX|[A-Za-z ]{4}..\0\0)", re.S
)
TAG_BYTES = 9


class Format(NamedTuple):
    rate: int
    channels: int
    width: int = 2
    """Bytes a sample."""
    subtype: str | None = "PCM_16"
    """None for a compressed one."""
    low_24: bool = False
    """As from `arecord -f S24_LE`."""
    size: int | None = None
    """Of the data in bytes, if the header states it."""

    @property
    def frame_bytes(self) -> int:
        return self.width * self.channels


def read_header(read: Callable[[int], bytes]) -> Format | None:
    """Reads from after the first 12 bytes up to the first sample. None if it is no such header."""
    found, long_size = None, 0
    while len(head := read(8)) == 8:
        name, size = struct.unpack("<4sI", head)
        if name == b"data":
            size = long_size or (size if size < UNKNOWN_FROM else 0)
            return found and found._replace(size=size or None)
        if size > _MOST_HEADER_BYTES or len(body := read(size + size % 2)) < size:
            break
        if name == b"ds64" and size >= 16:
            long_size = max(struct.unpack_from("<q", body, 8)[0], 0)
        elif name == b"fmt " and size >= 16:
            tag, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", body)
            code = int.from_bytes(body[24:26], "little") if tag == _EXTENSIBLE else tag
            width = frame_bytes // max(channels, 1)
            found = Format(rate, channels, width, _SUBTYPES.get((code, width)), (tag, width, bits) == (1, 4, 24))
    return None


def ends_the_audio(following: bytes) -> bool:
    """Whether the bytes after the stated length are a tag, and not more samples."""
    return len(following) < TAG_BYTES or bool(_TAG.match(following))


def read_frames(read: Callable[[int], bytes], form: Format, *, block_bytes: int) -> Iterator[NDArray]:
    """(frames, channels) as they arrive. `read` gives up to that many bytes, and none at the end."""
    held, left = b"", form.size
    while received := read(block_bytes):
        held += received
        if left is not None and len(held) >= left + TAG_BYTES:
            if ends_the_audio(held[left:]):
                break
            left = None
        usable = len(held) if left is None else min(len(held), left)
        if whole := usable - usable % form.frame_bytes:
            yield _decode(held[:whole], form)
            held, left = held[whole:], None if left is None else left - whole
    if left and min(len(held), left) >= form.frame_bytes:
        yield _decode(held[:left], form)


def _decode(data: bytes, form: Format) -> NDArray:
    if form.subtype == "PCM_16":  # by far the commonest, and faster this way
        samples = np.frombuffer(data, "<i2", len(data) // form.frame_bytes * form.channels)
        return np.multiply(samples, 2**-15, dtype=np.float32).reshape(-1, form.channels)
    if form.low_24:
        data = (np.frombuffer(data, "<u4", len(data) // 4) << 8).tobytes()
    raw = {"format": "RAW", "endian": "LITTLE", "samplerate": form.rate, "channels": form.channels}
    return soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, subtype=form.subtype, **raw)[0]
