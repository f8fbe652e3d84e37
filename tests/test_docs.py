"""The manual's examples run. Blocks marked `sh`, `python` and `toml` are run; `console` ones need hardware or hours."""

import inspect
import re
import runpy
import shlex
import shutil

import pandas as pd
import pytest
from conftest import ROOT, cli

from voxcascade.configs import load_task

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, manifest, run, ride, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(manifest.parent, "corpus")
    for row in pd.read_csv(manifest).itertuples():
        (folder := tmp_path / "recordings" / ("violent" if row.emotion == "anger" else "non_violent")).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(manifest.parent / row.file, folder)
    shutil.copytree(ride.parent, "rides")
    shutil.copy(ride, ".")
    if page.name != "README.md":
        shutil.copytree(run, "runs/cabin")
    variables = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, variables)
        elif language == "toml":
            (tmp_path / "mine.toml").write_text(text)
            load_task("mine.toml")
        for line in text.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "voxcascade"
            cli(*arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_arecord_is_only_ever_shown_with_raw_output():
    """With a WAV header it stops at 2 GB, after 18.6 hours, and exits with 0."""
    texts = [path.read_text(encoding="utf-8") for path in (*PAGES, *ROOT.glob("[ce]*/*.py"))]
    shown = [line for text in texts for line in re.findall(r"arecord -.*", text)]
    assert shown
    assert [line for line in shown if "-t raw" not in line] == []


def test_the_api_reference_is_current_and_names_every_parameter():
    api = runpy.run_path(str(ROOT / "docs/write_api.py"))
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == api["page"](), "run python docs/write_api.py"
    for _, name, thing in api["public_names"]():
        described = re.findall(r"\w+", inspect.getdoc(thing).partition("Examples")[0])
        assert [own.name for own in api["parameters"](thing) or () if own.name not in described] == [], name
