"""Text files in, whatever their encoding; and text that must stay text in a spreadsheet or a terminal."""

from pathlib import Path

from .errors import VoxError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def read_text(path: Path) -> str:
    """By its byte order mark, else as UTF-8, else as Windows saves Western text."""
    from bs4.dammit import UnicodeDammit

    if not (saved := path.read_bytes()):
        return ""
    text = UnicodeDammit(saved, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise VoxError(f"{path}: not a text file that can be read. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def as_text(cell: str) -> str:
    """Guard a CSV cell that a spreadsheet would run as a formula."""
    return "'" + cell if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return (f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"
