"""Which networks there are and how they are trained. Importing this needs no torch."""

from pathlib import Path
from typing import Any, NamedTuple

from ..configs.errors import VoxError, import_extra
from ..features.spectrograms import SCALES


class Architecture(NamedTuple):
    source: str
    """timm's name, with the tag of its ImageNet weights; or torchvision's."""
    dense: tuple[int, ...]
    """The widths of the flatten-and-dense head that goes with the thesis's image."""


ARCHITECTURES = {
    "mobilenet": Architecture("mobilenetv1_100.ra4_e3600_r224_in1k", (512, 256, 128, 64)),
    "resnet18": Architecture("resnet18.a1_in1k", (128, 64, 32)),
    "vgg16": Architecture("vgg16.tv_in1k", (512, 256, 128, 64)),
    "mobilenetv3": Architecture("mobilenetv3_small_100.lamb_in1k", (512, 256, 128, 64)),
    "alexnet": Architecture("alexnet", (512, 256, 128, 64)),
}
BEST_DEFAULT = "resnet18:mel"


class Training(NamedTuple):
    epochs: int = 30
    pretrained: bool | None = None
    """None follows the papers: the thesis's inputs train from scratch, the crowd method's from ImageNet."""
    weights: str | None = None
    thesis_image: bool = False

    def starts_pretrained(self, kind: str) -> bool:
        return bool(self.weights) or (kind in SCALES if self.pretrained is None else self.pretrained)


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
