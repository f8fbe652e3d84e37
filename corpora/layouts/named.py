"""Emo-DB, RAVDESS and CREMA-D as downloaded, whose file names hold their labels."""

import re
from pathlib import Path

from ...support.errors import notice
from ...support.spelling import plain
from ..sheets import read_sheet
from . import Row

PUBLIC_CORPORA = ("emodb", "ravdess", "crema-d")
_EMODB = dict(zip("WLEAFTN", "anger boredom disgust fear happiness sadness neutral".split(), strict=True))
_EMODB_WOMEN = {"08", "09", "13", "14", "16"}
_RAVDESS = "neutral calm happiness sadness anger fear disgust surprise".split()
_CREMA = {"ANG": "anger", "DIS": "disgust", "FEA": "fear", "HAP": "happiness", "NEU": "neutral", "SAD": "sadness"}


def labels_in_name(stem: str) -> Row:
    if match := re.fullmatch(r"(\d\d)[AB]\d\d([WLEAFTN])[A-Z]", stem.upper()):
        gender = "female" if match[1] in _EMODB_WOMEN else "male"
        return {"speaker": match[1], "gender": gender, "emotion": _EMODB[match[2]], "public": "emodb"}
    if match := re.fullmatch(r"0[1-3]-0[12]-0([1-8])(?:-0[12]){3}-(\d\d)", stem):
        gender = "male" if int(match[2]) % 2 else "female"
        return {"speaker": match[2], "gender": gender, "emotion": _RAVDESS[int(match[1]) - 1], "public": "ravdess"}
    if match := re.fullmatch(rf"(\d{{4}})_[A-Z]{{3}}_({'|'.join(_CREMA)})_[A-Z]{{1,2}}", stem.upper()):
        return {"speaker": match[1], "emotion": _CREMA[match[2]], "public": "crema-d"}
    return {}


def read_named(folder: Path, files: list[Path]) -> list[Row]:
    """Rows for the files whose names are recognised. Common copies hold a file twice; a lossless one is kept."""
    rows: dict[str, Row] = {}
    recognised = [(path, labels) for path in files if (labels := labels_in_name(path.stem))]
    for path, labels in sorted(recognised, key=lambda pair: pair[0].suffix.lower() not in (".wav", ".flac")):
        del labels["public"]
        rows.setdefault(path.stem, labels | {"path": path})
    if len(rows) < len(recognised):
        notice(f"{folder}: {len(recognised) - len(rows)} files repeat another's name and are left out.")
    if any("gender" not in row for row in rows.values()):
        genders = _crema_genders(folder.resolve())
        return [{"gender": genders.get(row["speaker"], "")} | row for row in rows.values()]
    return list(rows.values())


def _crema_genders(folder: Path) -> dict[str, str]:
    for place in (folder, folder.parent, *sorted(folder.iterdir())):
        if (path := place / "VideoDemographics.csv").is_file():
            sheet = read_sheet(
                path,
                is_header=lambda cells: {"actorid", "sex"} <= set(map(plain, cells)),
                wanted='needs the columns "ActorID" and "Sex".',
            )
            people = [dict(zip(map(plain, sheet.header), cells, strict=False)) for _, cells in sheet.rows]
            return {person.get("actorid", ""): person.get("sex", "") for person in people}
    return {}
