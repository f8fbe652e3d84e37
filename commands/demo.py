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

    from ..audio.voices import write_corpus
    from ..experiments import fit
    from .showing import show, write_page

    with tempfile.TemporaryDirectory() as scratch:
        manifest = write_corpus(Path(scratch, "synthetic voices"), seed=seed)
        done = fit(manifest, output, seed=seed, jobs=jobs, overwrite=overwrite, report=write_page)
    show(done, output, as_json=as_json)
