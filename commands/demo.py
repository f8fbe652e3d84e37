from pathlib import Path

from . import options as o

EXAMPLE = "demo -o runs/demo"


def run(
    output: o.RunOutput = Path("runs/demo"),
    jobs: o.Jobs = -1,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """The whole pipeline, offline, on synthetic voices."""
    import tempfile

    from ..configs.task import load_task
    from ..corpora.voices import write_corpus
    from ..experiments.comparison import fit
    from ..experiments.settings import Entry, Settings
    from ..features.extraction import Reading
    from .running import write_run

    settings = Settings(load_task("violence"), seed, Reading(jobs))

    def work(draft: Path) -> dict[str, object]:
        with tempfile.TemporaryDirectory() as scratch:
            manifest = write_corpus(Path(scratch, "synthetic voices"), seed=seed)
            return fit([str(manifest)], Entry("classic", "cascade"), settings, draft)

    write_run(work, output, overwrite=overwrite, scheduler=None, as_json=as_json)
