"""The training loop: balanced classes, masking, and the checkpoint chosen on validation speakers."""

import copy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..support.parallel import progress
from .networks import Network

BATCH = 32
PATIENCE = 10
HEAD_SPEED = 10
"""How much faster than a pretrained trunk its new head learns."""
MOST_VALIDATED = 400
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _mask(image: Tensor, rng: np.random.Generator) -> Tensor:
    """Blank a band of frequencies and a stretch of time in each image."""
    for axis in (2, 3):
        side = image.shape[axis]
        first, width = rng.integers(side, size=(len(image), 1)), rng.integers(side // 6 + 1, size=(len(image), 1))
        kept = torch.from_numpy((np.arange(side) < first) | (np.arange(side) >= first + width)).to(image.device)
        image = image * (kept[:, None, :, None] if axis == 2 else kept[:, None, None])
    return image.contiguous(memory_format=torch.channels_last)


def probabilities(network: Network, values: NDArray) -> NDArray:
    network.eval().to(DEVICE)
    with torch.no_grad():
        batches = (
            torch.tensor(values[start : start + BATCH], device=DEVICE).float() for start in range(0, len(values), BATCH)
        )
        return torch.cat([network(batch) for batch in batches]).cpu().numpy().astype(float)


def train(
    network: Network,
    values: NDArray,
    classes: NDArray,
    *,
    validation: NDArray,
    is_copy: NDArray,
    weight: NDArray,
    epochs: int,
    pretrained: bool,
    seed: int,
) -> int:
    """Leaves the best epoch's weights in `network`, and gives that epoch.

    An epoch is as many windows as there are originals; where there are altered copies, half are those, each drawn by
    its `weight`.
    """
    rng = np.random.default_rng(seed)
    learnt, checked = np.flatnonzero(~validation), rng.permutation(np.flatnonzero(validation))
    originals, copies = learnt[~is_copy[learnt]], learnt[is_copy[learnt]]
    checked = np.concatenate([checked[is_copy[checked] == kind][: MOST_VALIDATED // 2] for kind in (False, True)])
    sample = torch.tensor(values[rng.permutation(learnt)[:500]]).float()
    network.mean[:, 0], network.deviation[:, 0] = sample.mean(dim=(0, 2)), sample.std(dim=(0, 2)) + 1e-3
    counts = np.bincount(classes[learnt], weight[learnt], classes.max() + 1)
    balance = torch.tensor(counts.mean() / np.maximum(counts, 1e-9), dtype=torch.float32, device=DEVICE)

    def draw(among: NDArray) -> NDArray:
        """Each in turn where all weigh the same."""
        if len(among) == len(originals) and not np.ptp(weight[among]):
            return rng.permutation(among)
        return rng.choice(among, len(originals), p=weight[among] / weight[among].sum())

    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # Without batch normalisation, VGG and AlexNet diverge at the others' rate.
    rate = 1e-3 if any("Norm" in type(module).__name__ for module in network.modules()) else 1e-4
    rates = [rate / 2, rate / 2 * HEAD_SPEED] if pretrained else [rate, rate]
    groups = [{"params": part.parameters()} for part in (network.trunk, network.head)]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    steps = max(len(originals) // BATCH, 1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, total_steps=epochs * steps + 10, pct_start=0.15)
    best_loss, best_epoch, best_state = np.inf, 0, network.state_dict()
    for epoch in progress(range(1, epochs + 1), "epochs"):
        order = draw(originals)
        if len(copies):
            order = np.where(rng.random(len(order)) < 0.5, order, draw(copies))
        network.train()
        for batch in np.array_split(order, steps):
            image = _mask(network.image(torch.tensor(values[batch], device=DEVICE).float()), rng)
            with torch.autocast(DEVICE, torch.bfloat16, enabled=_has_bfloat16()):
                logits = network.classify(image)
            target = torch.tensor(classes[batch], device=DEVICE)
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits.float(), target, balance).backward()
            optimiser.step()
            schedule.step()
        truth = classes[checked]
        errors = ((probabilities(network, values[checked]) - np.eye(len(counts))[truth]) ** 2).sum(axis=1)
        if (loss := np.average(errors, weights=1 / np.bincount(truth)[truth])) < best_loss:
            best_loss, best_epoch, best_state = loss, epoch, copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= PATIENCE:
            break
    network.load_state_dict(best_state)
    return best_epoch


def _has_bfloat16() -> bool:
    return torch.cuda.is_bf16_supported() if DEVICE == "cuda" else torch.cpu._is_avx512_bf16_supported()
