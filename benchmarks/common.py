"""What the benchmarks share: where the audio is, running commands, and timing against a peer."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("VOXCASCADE_DATA", ROOT.parent / "shared" / "data"))
EMODB, RAVDESS, ESC10 = (DATA / name / "manifest.csv" for name in ("emodb", "ravdess", "esc10"))
CAR, BABBLE = DATA / "noise/car.wav", DATA / "noise/babble.wav"
CLI = [sys.executable, str(ROOT / "cli.py")]


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def run_json(*arguments: object, output: Path | None = None) -> dict:
    """The record of a command that writes a run."""
    with scratch() as folder:
        command = [*CLI, *map(str, arguments), "--json", "-o", str(output or folder / "run")]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def whole_process(command: Sequence[object], *, cache: Path | None = None) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    environment = os.environ | ({"VOXCASCADE_CACHE": str(cache)} if cache else {})
    # A child's peak starts at its parent's size, so a small process stands between.
    between = "import resource,subprocess,sys;subprocess.run(sys.argv[1:],stdout=subprocess.DEVNULL,check=True);"
    between += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", between, *map(str, command)],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, int(done.stdout) / 1024


def seconds_each(function: Callable, items: Sequence, *, repeats: int = 3) -> float:
    """The best of several passes, after one call to warm up."""
    function(items[0])
    passes = []
    for _ in range(repeats):
        started = time.perf_counter()
        for item in items:
            function(item)
        passes.append(time.perf_counter() - started)
    return min(passes) / len(items)


def race(*entrants: tuple[Callable, Sequence], repeats: int = 3) -> list[float]:
    """Each (function, items) gets the same number of passes, in turns. Gives its best pass, in seconds an item."""
    passes = [[seconds_each(function, items, repeats=1) for function, items in entrants] for _ in range(repeats)]
    return [min(own) for own in zip(*passes, strict=True)]


def manifest(path: Path) -> pd.DataFrame:
    """With absolute paths, so that a changed copy can be saved anywhere."""
    rows = pd.read_csv(path, dtype=str)
    return rows.assign(file=[str(path.parent / name) for name in rows["file"]])


def score(result: dict) -> str:
    return f"{100 * result['uar']:.1f} / {result['auc']:.3f}"


def show_comparison(title: str, record: dict) -> None:
    print(f"\n{title} ({record['protocol']})", *record["marks"], sep="; ")
    for result in record["results"]:
        low, high = (100 * bound for bound in result["intervals"]["uar"])
        conditions = "".join(f"  {Path(name).name} {score(own)}" for name, own in result["conditions"].items())
        cost = ""
        if own := result.get("cost"):
            cost = f"  {own['bytes']:,} B {own['latency_ms']:.2f} ms {own['training_s']:.1f} s {own['input'] or ''}"
        print(
            f"  {result['model']:20}{result['features']:9} UAR / AUC {score(result['clips'])} ({low:.1f} to {high:.1f}){conditions}{cost}"
        )
    for pair in record["pairs"]:
        first, second, uar = pair["first"], pair["second"], pair["uar"]
        if first["model"] == "cascade" and (
            first["features"] == second["features"] or second["model"] in ("cascade", "cnn") or ":" in second["model"]
        ):
            low, high = (100 * bound for bound in uar["interval"])
            names = " minus ".join(f"{side['model']}/{side['features']}" for side in (first, second))
            print(f"    {names}: {100 * uar['difference']:+.1f} ({low:+.1f} to {high:+.1f}) {uar['verdict']}")
    sys.stdout.flush()


def main(parts: Sequence[Callable[[], None]]) -> None:
    """Run the parts named on the command line, or all of them."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"no part {', '.join(unknown)}; there are: {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        print(f"== {name}", flush=True)
        by_name[name]()
