import ast

import pytest
import typer
from conftest import ROOT

from voxcascade.commands.app import app

ROWS = [
    ["commands"],
    ["reports"],
    ["experiments"],
    ["hierarchy", "reference"],
    ["edge"],
    ["features"],
    ["corpora"],
    ["configs"],
]


def imported_folders(path):
    depth = len(path.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            assert "voxcascade" not in ast.unparse(node), f"{path} must import relatively"
        if isinstance(node, ast.ImportFrom) and node.level == depth:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("row", range(len(ROWS)))
def test_imports_run_downward_only(row):
    below = {folder for lower in ROWS[row + 1 :] for folder in lower}
    for folder in ROWS[row]:
        used = {name for path in (ROOT / folder).rglob("*.py") for name in imported_folders(path)} - {folder}
        assert used <= below
        assert used or folder == "configs"


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_every_command_has_help_with_an_example_of_itself(name):
    from typer.testing import CliRunner

    assert f"Example:\n    voxcascade {name}" in CliRunner().invoke(app, [name, "--help"]).output
