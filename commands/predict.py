from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from . import options as o

EXAMPLE = "predict starter clips/"


def run(
    model: o.ModelName,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Clips, or folders of them.")],
    layers: Annotated[bool, Option("--layers", help="Also print each layer's probabilities.")] = False,
    channel: o.Channel = None,
    jobs: o.Jobs = -1,
    as_json: o.Json = False,
) -> None:
    """Print one CSV row per clip: its class and every class's probability."""
    from ..audio.decoding import AudioError, read_audio
    from ..audio.finding import find_audio
    from ..edge.model import load_model, warn_if_unfamiliar
    from ..support.errors import VoxError
    from ..support.parallel import progress, threads
    from .rows import RowWriter, complain, probability_cells

    loaded = load_model(model)
    files = [path for source in paths for path in find_audio(source)]

    def score(path: Path) -> dict | str:
        try:
            return loaded.score_clip(
                read_audio(path, rate=loaded.rate, channel=channel, most_s=loaded.longest_clip_s + 1)
            )
        except VoxError as error:
            return str(error) if isinstance(error, AudioError) else f"{path}: {error}"

    writer, failed = RowWriter(as_json=as_json), False
    novelty: list[float] = []
    with threads(jobs) as mapper:
        for path, scores in zip(files, progress(mapper(score, files), "clips", total=len(files)), strict=True):
            if isinstance(scores, str):
                failed = complain(scores)
                continue
            predicted = loaded.info.classes[scores["class"].argmax()]
            writer.write(
                {"file": str(path), "predicted": predicted} | probability_cells(loaded.info, scores, layers=layers)
            )
            novelty += scores["novelty"].tolist()
    warn_if_unfamiliar(sum(value > 1 for value in novelty), len(novelty))
    raise Exit(int(failed))
