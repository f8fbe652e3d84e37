"""Runs to one HTML file that needs nothing else, with its tables and figures in a folder beside it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..audio.decoding import AudioError, read_audio
from ..experiments.run import Run, caveats
from ..experiments.run_folder import to_json
from ..support.errors import VoxError, notice
from ..support.pages import check_page_path, files_of_page, folder_beside
from ..support.writing import keep_beside, note_written, replacing
from . import alarms, figures, matrices
from .media import playable
from .methods import methods
from .tables import Record, Table, confusion_table, error_table, model_table, name_of, percent, run_tables
from .templates import render
from .text import answer, ranked

MISTAKES = 10
EXCERPT_S = 6


def write_report(runs: Sequence[Run], path: Path, *, audio: bool = False) -> Path:
    check_page_path(path)
    files: dict[str, str | bytes] = {}
    with figures.drawing():
        try:
            sections = [_section(run, audio=audio) for run in runs]
            overview = _overview(runs) if len(runs) > 1 else None
        except (KeyError, TypeError) as error:
            raise VoxError(f"{runs[0].folder}: run.json is damaged; it lacks {error}.") from error
    prefixed = [(f"run{number}-" if len(runs) > 1 else "", part) for number, part in enumerate(sections, 1)]
    for prefix, part in prefixed + ([("", overview)] if overview else []):
        files |= {f"{prefix}{name}.svg": svg for name, svg in part["figures"].items()}
        files |= {f"{prefix}{name}.pdf": pdf for name, pdf in part["pdfs"].items()}
        if "methods" in part:
            paragraph, references = part["methods"]
            files[f"{prefix}methods.txt"] = "\n\n".join([paragraph, *references]) + "\n"
        for name, table in part["tables"].items():
            files |= {
                f"{prefix}{name}.md": table.markdown(part["caveats"]),
                f"{prefix}{name}.tex": table.latex(part["caveats"]),
            }
    _write_beside(path, files)
    with replacing(path) as draft:
        draft.write_text(render("run.html", sections=sections, overview=overview), encoding="utf-8")
    return path


def _write_beside(page: Path, files: Mapping[str, str | bytes]) -> None:
    folder = folder_beside(page)
    folder.mkdir(parents=True, exist_ok=True)
    for stale in set(files_of_page(page)) - {page}:
        stale.unlink()
    for name, content in files.items():
        if (folder / name).exists():
            keep_beside(folder / name, folder / name)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    note_written(folder, files)


def _section(run: Run, *, audio: bool) -> dict[str, Any]:
    record = run.record
    drawn: dict[str, Figure] = {}
    results, tables = record["results"], run_tables(record)
    section: dict[str, Any] = {
        "name": run.name,
        "record": record,
        "answer": answer(record),
        "caveats": caveats(record),
    }
    if results:
        predictions, best = run.scores(), ranked(record)[0]
        if all(result["clips"]["auc"] is not None for result in results):
            drawn |= figures.curves(results, predictions, record["classes"], record["settings"]["task"].get("ordinary"))
        if len(costed := [result for result in results if "cost" in result]) > 1:
            drawn |= figures.trade_off(costed, [name_of(result) for result in costed])
        for number, result in enumerate(results, 1):
            tables[f"confusion-{number}"] = confusion_table(result, record["classes"])
            drawn[f"confusion-{number}"] = matrices.confusion(tables[f"confusion-{number}"], name_of(result))
            if "across" in result:
                drawn[f"across-{number}"] = matrices.across(result)
            if leaning := result.get("leaning"):
                rows = [[group, *(percent(own[group]) for own in leaning.values())] for group in leaning["class"]]
                tables[f"leaning-{number}"] = Table("leaning", name_of(result), ["features", *leaning], rows)
        drawn |= alarms.curve(results) | alarms.timelines(run, best)
        if (errors := error_table(best)).rows:
            tables[errors.name] = errors
        section["trees"] = {name_of(r): _tree(r) for r in results if len(r.get("tree", ())) > 1}
        section["mistakes"] = _mistakes(predictions, best, audio=audio)
        section |= {"best": name_of(best), "best_number": results.index(best) + 1, "methods": methods(record)}
    if search := record.get("search"):
        drawn["history"] = figures.search_history(search["history"])
        order = sorted(search["importance"].items(), key=lambda pair: -pair[1])
        rows = [[name, str(search["best"][name]), percent(share)] for name, share in order]
        tables["search"] = Table("search", "Settings", ["setting", "best", "importance, %"], rows)
    return section | _rendered(drawn, record["marks"]) | {"tables": tables, "settings": to_json(record["settings"])}


def _rendered(drawn: Mapping[str, Figure], marks: Sequence[str]) -> dict[str, Any]:
    for figure in drawn.values():
        figures.mark(figure, marks)
    return {
        "figures": {name: figures.to_svg(figure) for name, figure in drawn.items()},
        "pdfs": {name: figures.to_pdf(figure) for name, figure in drawn.items()},
    }


def _overview(runs: Sequence[Run]) -> dict[str, Any]:
    pairs = [(f"{run.name}: {name_of(result)}", result) for run in runs for result in run.record["results"]]
    costed = [(name, result) for name, result in pairs if "cost" in result]
    drawn = figures.trade_off([own for _, own in costed], [name for name, _ in costed]) if len(costed) > 1 else {}
    return _rendered(drawn, list({mark: None for run in runs for mark in run.record["marks"]})) | {
        "tables": {"all-runs": model_table([result for _, result in pairs], [name for name, _ in pairs])},
        "caveats": [f"{run.name}: {line}" for run in runs for line in caveats(run.record)],
    }


def _tree(result: Record) -> dict[str, Any]:
    """The outline as nested nodes. Branches that lead to the same nodes, as the genders do, are drawn once."""

    def grow(nodes: Sequence[Record]) -> dict[str, Any]:
        node, rest = nodes[0], nodes[1:]
        below = {b: [n for n in rest if n["path"].get(node["layer"]) == b] for b in node["branches"]}
        if not any(below.values()) and (
            shared := [n for n in rest if n["layer"] != node["layer"] and n["path"] == node["path"]]
        ):
            return {**node, "children": {" / ".join(node["branches"]): grow(rest[rest.index(shared[0]) :])}}
        return {**node, "children": {branch: grow(own) if own else None for branch, own in below.items()}}

    return grow(result["tree"])


def _mistakes(predictions: pd.DataFrame, result: Record, *, audio: bool) -> list[dict[str, Any]]:
    own = predictions[(predictions["model"] == result["model"]) & (predictions["features"] == result["features"])]
    wrong = own[own["counted"] & (own["label"] != own["predicted"])]
    worst = wrong.assign(confidence=wrong.filter(regex="^p_").max(axis=1)).nlargest(MISTAKES, "confidence")
    rows = worst.replace({np.nan: None}).to_dict("records")
    return [row | {"sound": _excerpt(row["path"], row["start"] or 0, row["end"]) if audio else None} for row in rows]


def _excerpt(path: str, start: float, end: float | None) -> str | None:
    try:
        sound = read_audio(path, start_s=start, most_s=min((end or np.inf) - start, EXCERPT_S))
    except AudioError as error:
        notice(f"cannot be played: {error}")
        return None
    return playable(sound, 16_000)
