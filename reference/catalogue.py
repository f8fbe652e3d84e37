"""Which networks there are and how they are trained. Importing this needs no torch."""

from typing import NamedTuple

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
