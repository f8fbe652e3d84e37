"""The list of commands."""

import typer

from . import compare, demo, detect, evaluate, export, extract, fit, inspect, predict, report, review, tune

app = typer.Typer(
    help="Hear aggression and emotion in audio: from recordings to an honest report and one small ONNX file.",
    epilog="Example: voxcascade demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in (demo, inspect, extract, fit, compare, tune, evaluate, report, export, predict, detect, review):
    app.command(module.__name__.rpartition(".")[2], epilog=f"\b\nExample:\n  voxcascade {module.EXAMPLE}")(module.run)
