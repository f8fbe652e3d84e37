"""Fetching Emo-DB (Burkhardt et al. 2005, CC0)."""

import hashlib
import tempfile
import zipfile
from pathlib import Path

from ..support.cache import cache_folder
from ..support.errors import VoxError, notice
from .layouts.named import labels_in_name

URL = "https://zenodo.org/record/7447302/files/emodb.zip"
SHA256 = "7e15f6425c03ab65b11c72614f68d7b16d37772474bb3b648b0b5fef0bbb7c13"
"""Of the 535 original files' bytes joined in name order, so that any archive of them passes."""
_ADVICE = "Get Emo-DB some other way and pass its folder instead of the name."


def fetch_emodb(*, url: str = URL, sha256: str = SHA256) -> Path:
    """The folder of its recordings, downloaded and checked on first use."""
    folder = cache_folder() / "emodb"
    if folder.is_dir():
        return folder
    import pooch

    folder.parent.mkdir(parents=True, exist_ok=True)
    notice(f"downloading Emo-DB (40 MB) from {url}")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        archive, unpacked = Path(scratch, "emodb.zip"), Path(scratch, "emodb")
        unpacked.mkdir()
        try:
            pooch.HTTPDownloader(timeout=20)(url, str(archive), None)
        except OSError as error:
            raise VoxError(f"{url} could not be downloaded ({type(error).__name__}). {_ADVICE}") from error
        digest = hashlib.sha256()
        try:
            with zipfile.ZipFile(archive) as opened:
                members = {Path(name).name: name for name in opened.namelist() if name.endswith(".wav")}
                for name in sorted(name for name in members if labels_in_name(Path(name).stem)):
                    digest.update(content := opened.read(members[name]))
                    (unpacked / name).write_bytes(content)
        except zipfile.BadZipFile as error:
            raise VoxError(f"{url} did not give a zip archive. {_ADVICE}") from error
        if digest.hexdigest() != sha256:
            raise VoxError(f"{url} does not hold the original recordings: the checksum differs. {_ADVICE}")
        if not folder.is_dir():
            unpacked.rename(folder)
    return folder
