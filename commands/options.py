"""Arguments that several commands share."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from ..support.errors import VoxError


class SplitBy(StrEnum):
    speaker = "speaker"
    random = "random"


class NormaliseBy(StrEnum):
    none = "none"
    speaker = "speaker"


def _not_zero(jobs: int) -> int:
    if jobs == 0:
        raise BadParameter("must be 1 or more, or -1 for every core.")
    return jobs


def _a_number(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise BadParameter("must be a number.")
    return value


Corpora = Annotated[list[str], Argument(metavar="CORPUS...", help="Folders, manifests, feature tables, or emodb.")]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A run folder, an .onnx file, or starter.")]
RunOutput = Annotated[Path, Option("--output", "-o", metavar="RUN", help="The run folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a run that is already there.")]
Task = Annotated[str, Option(metavar="NAME|FILE", help="violence, starter, emotion, crowd, or a TOML file.")]
Features = Annotated[
    str | None,
    Option(
        metavar="SET",
        help="classic (the default), extended, egemaps, compare, emobase, is09, embedding:MODEL or columns:PATTERN.",
    ),
]
Columns = Annotated[
    list[str] | None, Option(metavar="OURS=THEIRS", help="A manifest's own name for a column; or ignore=NAME.")
]
Channel = Annotated[int | None, Option(min=1, help="Use this channel, from 1, instead of the mix.")]
Strict = Annotated[bool, Option("--strict", help="Stop at a bad recording instead of skipping it.")]
Jobs = Annotated[int, Option(callback=_not_zero, min=-1, help="Cores to use; -1 is all. Never changes a result.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seeds the folds, augmentation and training.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
NoAugment = Annotated[bool, Option("--no-augment", help="Train on the recordings only as they are.")]
Noise = Annotated[list[Path] | None, Option(metavar="DIR", help="Your own noise, to mix into training copies.")]
Background = Annotated[list[str] | None, Option(metavar="DIR", help="Ordinary audio, as more ordinary examples.")]
LayersFrom = Annotated[str | None, Option(metavar="MODEL", help="Take the layers that the corpus lacks from it.")]
Conditions = Annotated[
    str, Option(metavar="LIST", help="Also score under: standard, gain:-20, rate:8000, mp3:32, road:0, FILE:SNR.")
]
AllowOverlap = Annotated[bool, Option("--allow-speaker-overlap", help="Accept a fold column that splits a speaker.")]
Split = Annotated[SplitBy, Option(help="random puts speakers on both sides, as some papers do. It flatters.")]
Threshold = Annotated[
    float | None,
    Option(min=0, max=1, callback=_a_number, help="The score at which an event begins, if not the model's."),
]
Epochs = Annotated[int, Option(min=1, help="Networks: the most epochs to train.")]
Pretrained = Annotated[bool | None, Option("--pretrained/--no-pretrained", help="Networks: start from ImageNet.")]
Weights = Annotated[str | None, Option(metavar="FILE", help="Networks: pretrained weights from a file.")]
ThesisImage = Annotated[bool, Option("--thesis-image", help="Networks: the 254x254 image and dense head.")]


def column_names(pairs: list[str] | None) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in pairs or ():
        ours, equals, theirs = map(str.strip, pair.partition("="))
        if not equals:
            raise VoxError(f'--column takes OURS=THEIRS, such as file=recording, not "{pair}".')
        names[ours] = f"{names[ours]},{theirs}" if ours == "ignore" and ours in names else theirs
    return names
