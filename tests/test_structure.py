import ast
import graphlib

import pytest
import typer
from conftest import ROOT

from voxcascade.commands.app import app

ROWS = [
    ["commands"],
    ["reports"],
    ["experiments"],
    ["export"],
    ["datasets", "scoring"],
    ["hierarchy", "reference", "edge"],
    ["features", "corpora"],
    ["audio"],
    ["configs"],
    ["support"],
]


def imported_files(path):
    """Those inside functions too, and what a package's stub loads lazily."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            assert "voxcascade" not in ast.unparse(node), f"{path} must import relatively"
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                choices = (
                    base / f"{name.name}.py",
                    base.with_suffix(".py"),
                    base / "__init__.pyi",
                    base / "__init__.py",
                )
                yield next(choice for choice in choices if choice.is_file())


IMPORTS = {
    path: set(imported_files(path))
    for row in ROWS
    for folder in row
    for pattern in ("*.py", "*.pyi")
    for path in (ROOT / folder).rglob(pattern)
}


@pytest.mark.parametrize("row", range(len(ROWS)))
def test_imports_run_downward_only(row):
    below = {folder for lower in ROWS[row + 1 :] for folder in lower}
    for folder in ROWS[row]:
        own = [targets for path, targets in IMPORTS.items() if path.is_relative_to(ROOT / folder)]
        used = {target.relative_to(ROOT).parts[0] for targets in own for target in targets} - {folder}
        assert used <= below
        assert used or not below


def test_no_files_import_each_other_in_a_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == set(IMPORTS)


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_every_command_has_help_with_an_example_of_itself(name):
    from typer.testing import CliRunner

    assert f"Example:\n    voxcascade {name}" in CliRunner().invoke(app, [name, "--help"]).output
