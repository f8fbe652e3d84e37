"""Reaching the networks, which need the `cnn` extra. Importing this needs no torch."""

from pathlib import Path
from typing import Any

from ..support.errors import VoxError, import_extra
from .catalogue import Training


def _need_torch() -> None:
    for module in ("torch", "torchvision", "timm", "onnxscript"):
        import_extra(module, extra="cnn", needed_for="a CNN")


def check_available(architecture: str, kind: str, training: Training) -> None:
    """Stop now, rather than after extraction, if the libraries or the weights cannot be had."""
    _need_torch()
    if training.weights and not Path(training.weights).is_file():
        raise VoxError(f"{training.weights}: no such weights file.")
    if training.starts_pretrained(kind):
        from .networks import make_trunk

        make_trunk(architecture, channels=3, pretrained=True, weights=training.weights, pooled=False)


def load_network(folder: Path) -> Any:
    _need_torch()
    from .classifier import NetworkClassifier

    return NetworkClassifier.load(folder)
