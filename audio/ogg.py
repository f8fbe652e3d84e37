"""Telling a plain Ogg file, which libsndfile reads fast, from a chained or damaged one, which it reads wrongly."""

import zlib
from pathlib import Path
from typing import NamedTuple

_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_FIRST_PAGE = 2


class Survey(NamedTuple):
    links: list[int]
    """Where each stream of a chain begins, in bytes."""
    in_order: bool
    """Whether it is one stream, with every page in place."""
    damaged: bool


def survey(path: Path) -> Survey:
    links: list[int] = []
    in_order, damaged, number, was_first = True, False, 0, False
    with path.open("rb") as file:
        while head := file.read(27):
            if len(head) < 27 or head[:4] != b"OggS":
                return Survey(links or [0], in_order=False, damaged=head[:3] != b"TAG")
            place, sizes = file.tell() - 27, file.read(head[26])
            is_first = bool(head[5] & _FIRST_PAGE)
            # Streams that play together, as picture and sound, have their first pages side by side.
            if is_first and not was_first:
                links.append(place)
            damaged |= _checksum(head[:22] + bytes(4) + head[26:] + sizes + file.read(sum(sizes))) != head[22:26]
            in_order &= int.from_bytes(head[18:22], "little") == number
            number, was_first = number + 1, is_first
    return Survey(links or [0], in_order and not damaged, damaged)


def _checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with the bits in the other order, and without its inversions."""
    crc = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFF_FFFF) ^ 0xFFFF_FFFF
    return crc.to_bytes(4, "big").translate(_REVERSED_BITS)
