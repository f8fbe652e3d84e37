"""A finished run, as tidy tables."""

import json
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from ..support.errors import VoxError

FORMAT = 2
_METRICS = ("uar", "auc", "accuracy", "precision", "recall", "f1", "log_loss", "calibration_error", "count")


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """What `fit`, `compare`, `tune`, `evaluate` and `load_run` give.

    Attributes
    ----------
    folder : Path
    record : dict
        The content of run.json.
    """

    folder: Path
    record: dict[str, Any]
    name: str

    @property
    def caveats(self) -> list[str]:
        """What must go wherever one of its figures goes."""
        return caveats(self.record)

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each model and feature set. Shares are from 0 to 1; `_low` and `_high` bound the 95% interval."""
        rows = []
        for result in self.record["results"]:
            row = _entry(result) | {name: result["clips"][name] for name in _METRICS}
            rows.append(row | _bounds("uar", result["intervals"]["uar"]) | _bounds("auc", result["intervals"]["auc"]))
        return self._marked(rows)

    @property
    def events(self) -> pd.DataFrame:
        """Where labels are timed: a row for each model and event class."""
        rows = []
        for result in self.record["results"]:
            for label, own in result.get("events", {}).items():
                row = (
                    _entry(result) | {"label": label} | {k: v for k, v in own.items() if not isinstance(v, list | dict)}
                )
                row |= _bounds("share_found", own.get("found_interval"))
                rows.append(row | _bounds("false_alarms_per_hour", own.get("rate_interval")))
        return self._marked(rows).drop(columns=["found_interval", "rate_interval"], errors="ignore")

    @property
    def breakdown(self) -> pd.DataFrame:
        """UAR and AUC `by` condition, layer, gender and speaker: a row for each model and `value`."""
        parts = {"conditions": "condition", "layers": "layer", "by_gender": "gender", "by_speaker": "speaker"}
        return self._marked(
            [
                _entry(result) | {"by": by, "value": value} | own
                for result in self.record["results"]
                for part, by in parts.items()
                for value, own in result[part].items()
            ]
        )

    @property
    def across(self) -> pd.DataFrame:
        """With `across=True`: a row for each model, `trained_on` (missing for all the others) and `tested_on`."""
        results = self.record["results"]
        return self._marked([_entry(result) | cell for result in results for cell in result.get("across", ())])

    def scores(self, name: str = "predictions") -> pd.DataFrame:
        """Held-out scores. `name` is "predictions", by row, or "windows". Those that are `counted` make the metrics."""
        try:
            return pd.read_parquet(self.folder / f"{name}.parquet")
        except (OSError, ValueError) as error:
            raise VoxError(f"{self.folder}: {name}.parquet is missing or damaged.") from error

    def _marked(self, rows: list[dict[str, Any]]) -> pd.DataFrame:
        marks = self.record["marks"]
        return pd.DataFrame(rows).assign(**({"flattered_by": "; ".join(marks)} if marks else {}))

    def _overview(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        record = self.record
        title = (
            f"Run: {record['kind']} of {record['settings']['task']['name']} on {', '.join(record['corpus']['corpora'])}"
        )
        shown = [
            "model",
            "features",
            "label",
            "episodes",
            "found",
            "false_alarms_per_hour",
            "uar",
            "uar_low",
            "uar_high",
            "auc",
        ]
        tables = [table.filter(shown).round(3) for table in (self.events, self.metrics) if len(table)]
        return (
            title,
            tables,
            self.caveats + ([f"No score is shown: {record['withheld']}"] if record["withheld"] else []),
        )

    def __repr__(self) -> str:
        title, tables, lines = self._overview()
        return "\n".join([title, *(table.to_string(index=False, max_rows=20) for table in tables), *lines])

    def _repr_html_(self) -> str:
        title, tables, lines = self._overview()
        body = [table.to_html(index=False, max_rows=20) for table in tables]
        return "".join([f"<p><b>{escape(title)}</b></p>", *body, *(f"<p>{escape(line)}</p>" for line in lines)])


def caveats(record: Any) -> list[str]:
    marks = [f"Not an estimate for unseen speakers: {mark}." for mark in record["marks"]]
    protocol = [f"Protocol: {record['protocol']}."] if record["protocol"] else []
    return protocol + marks + record["notes"]


def _entry(result: dict[str, Any]) -> dict[str, Any]:
    return {"model": result["model"], "features": result["features"]}


def _bounds(name: str, interval: list[float] | None) -> dict[str, float]:
    low, high = interval or (float("nan"), float("nan"))
    return {f"{name}_low": low, f"{name}_high": high}


def load_run(folder: str | Path) -> Run:
    """Open a run folder of this release or an earlier one.

    Parameters
    ----------
    folder : str or Path

    Returns
    -------
    Run

    Examples
    --------
    >>> load_run("runs/cabin").metrics
    """
    path = Path(folder, "run.json")
    if not path.is_file():
        raise VoxError(f"{folder}: is not a run folder; it has no run.json.")
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise VoxError(f"{path}: is damaged.") from error
    if newer:
        raise VoxError(f"{folder}: was written by a newer voxcascade. Upgrade to read it.")
    return Run(Path(folder), record, Path(folder).resolve().name)
