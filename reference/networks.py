"""A library's network between our input stage and a new head."""

import itertools
import sys
from contextlib import redirect_stdout

import numpy as np
import timm
import timm.data
import torch
import torchvision
from matplotlib import colormaps
from torch import Tensor, nn

from ..features.spectrograms import COLOURS, CROWD_ROWS, SCALES
from ..support.errors import VoxError
from .catalogue import ARCHITECTURES, Training

THESIS_SIDE = 254
SMALLEST_SIDE = 32
"""Five halvings need this much, so chroma's 12 rows are stretched to it."""


def expected_colours(architecture: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and deviation by which the images that its weights learnt from were scaled."""
    if architecture == "alexnet":
        return timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    stated = timm.get_pretrained_cfg(ARCHITECTURES[architecture].source)
    assert stated is not None
    return stated.mean, stated.std


def make_trunk(architecture: str, *, channels: int, pretrained: bool, weights: str | None, pooled: bool) -> nn.Module:
    """All but the classifier. Gives a vector if `pooled`, else the last feature maps."""
    source = ARCHITECTURES[architecture].source
    try:
        # Left to itself, timm would unpickle the file.
        state = timm.models.load_state_dict(weights, weights_only=True) if pretrained and weights else None
        if architecture == "alexnet":
            with redirect_stdout(sys.stderr):  # it announces its download among our results
                network = torchvision.models.alexnet(
                    weights="DEFAULT" if pretrained and not weights else None, progress=False
                )
            if state is not None:
                network.load_state_dict(state)
        else:
            overlay = None if state is None else {"state_dict": state}
            network = timm.create_model(
                source, pretrained, in_chans=channels, num_classes=0, pretrained_cfg_overlay=overlay
            )
    except Exception as error:  # the hub, HTTP and file loaders each raise their own kinds
        raise VoxError(
            f"the pretrained weights of {source} could not be loaded from {weights or 'the internet'} "
            f"({type(error).__name__}). Give a file of them with --weights, or pass --no-pretrained."
        ) from error
    if architecture == "alexnet":
        network.classifier[-1] = nn.Identity()
        return network if pooled else network.features
    if architecture == "mobilenet" and not pretrained:
        # With 27 layers and no shortcuts it learns slowly from scratch, unless most of its units start out active.
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                nn.init.ones_(module.bias)
    if architecture == "vgg16":
        # Its own head has 120 million weights, far too many for a small corpus.
        return nn.Sequential(network.features, nn.AdaptiveAvgPool2d(1), nn.Flatten()) if pooled else network.features
    return network if pooled else _Maps(network)


class _Maps(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        return self.network.forward_features(image)  # type: ignore[operator]


class Network(nn.Module):
    """Spectrograms, (batch, rows, frames), to logits."""

    mean: Tensor
    deviation: Tensor
    colours: Tensor

    def __init__(
        self,
        architecture: str,
        kind: str,
        training: Training,
        *,
        shape: tuple[int, int],
        classes: int,
        pretrained: bool,
    ) -> None:
        super().__init__()
        self.coloured = kind in SCALES
        fixed = (
            THESIS_SIDE if training.thesis_image else CROWD_ROWS if self.coloured or architecture == "alexnet" else 0
        )
        self.size = tuple(fixed or max(side, SMALLEST_SIDE) for side in shape)
        self.channels = 3 if fixed else 1
        self.register_buffer("mean", torch.zeros(shape[0], 1))
        self.register_buffer("deviation", torch.ones(shape[0], 1))
        self.trunk = make_trunk(
            architecture,
            channels=self.channels,
            pretrained=pretrained,
            weights=training.weights,
            pooled=not training.thesis_image,
        )
        mean, deviation = expected_colours(architecture)
        jet = (colormaps["jet"](np.linspace(0, 1, COLOURS))[:, :3] - mean) / deviation
        self.register_buffer("colours", torch.tensor(jet, dtype=torch.float32))
        with torch.no_grad():
            widths = [self.trunk.eval()(self.image(torch.zeros(1, *shape))).numel()]
        widths += ARCHITECTURES[architecture].dense if training.thesis_image else ()
        dense = [part for pair in itertools.pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU(), nn.Dropout(0.3))]
        self.head = nn.Sequential(nn.Flatten(), *(dense or [nn.Dropout(0.2)]), nn.Linear(widths[-1], classes))

    def image(self, spectrogram: Tensor) -> Tensor:
        if self.coloured:
            image = self.colours[spectrogram.long()].permute(0, 3, 1, 2)
        else:
            image = ((spectrogram - self.mean) / self.deviation)[:, None]
        if tuple(image.shape[2:]) != self.size:
            image = nn.functional.interpolate(image, self.size, mode="bilinear")
        return image.expand(-1, self.channels, -1, -1)

    def classify(self, image: Tensor) -> Tensor:
        return self.head(self.trunk(image))

    def forward(self, spectrogram: Tensor) -> Tensor:
        return self.classify(self.image(spectrogram)).softmax(dim=1)
