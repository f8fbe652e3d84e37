"""What a model must learn besides what it knows: a linear correction to its log probabilities, added to its file.

The file's landmarks are rehearsed while the correction is fitted, so that what the user did not label is not forgotten.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, logit, softmax

from ..edge.detector import rule_of
from ..edge.model import Metadata, Model
from ..edge.rules import Kind, evidence
from ..support.graph import FLOAT, Tensor, op, placeholder, to_graph
from ..support.spelling import key
from .joining import sealed
from .opening import Opened

FLOOR = 1e-3
"""Added to each probability, so that what the model rules out can still be learnt."""
PRIOR_VARIANCE, BIAS_SIZE = 0.7, 0.7
"""Of the weights on standardised features over the root of their number; the constant that stands beside those."""
REHEARSAL = 0.4
"""The weight, against one labelled window, at which each landmark asks for its old answer."""
KEEPING = 2.0
"""How much more a landmark of an event objects to a lower score."""
MOST_CLASS_WEIGHT = 3
STEPS = 60


class Part(NamedTuple):
    """A class, or one kind of event within it. Each is corrected apart."""

    label: str
    kind: Kind | None


def parts_of(info: Metadata) -> list[Part]:
    kinds = rule_of(info).ways
    return [Part(name, kind) for name in info.classes for kind in ([None] if name == info.ordinary else kinds)]


def _shares(classifier: Model, values: NDArray) -> NDArray:
    """(windows, parts)."""
    info, p = classifier.info, classifier.split(classifier.run(values))
    columns = [
        own[:, None] if name == info.ordinary else evidence(rule_of(info), own, p, info.layers)
        for name, own in zip(info.classes, p["class"].T, strict=True)
    ]
    return np.hstack(columns)


@dataclass(frozen=True)
class Lessons:
    """Labelled windows, ready for any number of fits on some of them."""

    design: NDArray
    log_p: NDArray
    allowed: NDArray
    """(windows, parts): the parts that each label leaves open."""
    classes: NDArray

    @classmethod
    def of(cls, opened: Opened, values: NDArray, classes: NDArray, labels: NDArray) -> Lessons:
        """`labels` are the user's own words. One that names a kind, such as "scream", leaves only that open."""
        parts, words = parts_of(opened.model.info), np.array([key(label) for label in labels])
        of_class = np.column_stack([classes == part.label for part in parts])
        named = np.column_stack([words == key((part.kind and part.kind.name) or "-") for part in parts]) & of_class
        allowed = np.where(named.any(axis=1, keepdims=True), named, of_class)
        return cls(_design(opened, values), np.log(_shares(opened.classifier, values) + FLOOR), allowed, classes)


def _design(opened: Opened, values: NDArray) -> NDArray:
    standard = opened.standardise(values) / values.shape[1] ** 0.5
    return np.column_stack([standard, np.full(len(values), BIAS_SIZE)]).astype(np.float32)


def learn(opened: Opened, lessons: Lessons, chosen: NDArray) -> NDArray:
    """(features + 1, parts), from the `chosen` windows. The ordinary class's column stays zero."""
    info, parts = opened.model.info, parts_of(opened.model.info)
    is_free = np.array([part.kind is not None for part in parts])
    design, allowed = lessons.design[chosen], lessons.allowed[chosen]
    _, code, counts = np.unique(lessons.classes[chosen], return_inverse=True, return_counts=True)
    weight = np.minimum(counts.max(initial=1) / counts, MOST_CLASS_WEIGHT)[code]
    # An alarm is right or wrong at its threshold, so that is where the loss is centred.
    thresholds = [rule_of(info).threshold_of(part.kind) if part.kind and info.ordinary else 0.5 for part in parts]
    log_p = lessons.log_p[chosen] - logit(np.clip(thresholds, 0.05, 0.95))
    old_design = _design(opened, opened.remembered)
    old_log_p = np.log(_shares(opened.classifier, opened.remembered) + FLOOR)
    old_p = softmax(old_log_p, axis=1)
    keeping = KEEPING * old_p * bool(info.ordinary)

    def loss(flat: NDArray) -> tuple[float, NDArray]:
        weights = (flat.reshape(-1, len(parts)) * is_free).astype(np.float32)
        p = softmax(log_p + design @ weights, axis=1)
        right = (p * allowed).sum(axis=1, keepdims=True)
        moved = old_design @ weights
        rehearsed, lowered = log_softmax(old_log_p + moved, axis=1), np.minimum(moved, 0)
        total = -weight @ np.log(right[:, 0]) - REHEARSAL * (old_p * rehearsed).sum()
        total += (keeping * lowered**2).sum() / 2 + (weights**2).sum() / 2 / PRIOR_VARIANCE
        gradient = design.T @ (weight[:, None] * (p - p * allowed / right)).astype(np.float32)
        gradient += old_design.T @ (REHEARSAL * (np.exp(rehearsed) - old_p) + keeping * lowered).astype(np.float32)
        return total, ((gradient + weights / PRIOR_VARIANCE) * is_free).ravel()

    start = np.zeros(design.shape[1] * len(parts))
    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x.reshape(-1, len(parts))


def corrected(model: Model, standard: str, weights: NDArray, info: Metadata) -> Model:
    """The file with the correction behind it. `standard` names its standardised features."""
    whole = onnx.load_from_string(model.graph)
    prefix = f"a{len(whole.graph.node)}_"
    layers = {part.kind.layer for part in parts_of(info) if part.kind and part.kind.layer in info.layers}
    old = {name: placeholder() for name in ("probabilities", *(f"p_{layer}" for layer in sorted(layers)))}
    renamed = {name: prefix + name for name in old}
    label = next(node for node in whole.graph.node if "label" in node.output)
    whole.graph.node.remove(label)
    for names in (names for node in whole.graph.node for names in (node.input, node.output)):
        names[:] = [renamed.get(name, name) for name in names]
    features = placeholder()
    inputs = {standard: features} | {renamed[name]: tensor for name, tensor in old.items()}
    sides = (inputs, _outputs(info, features, old, weights))
    added = to_graph(*({name: (own, FLOAT, []) for name, own in side.items()} for side in sides), prefix=prefix)
    whole.graph.node.extend([*added.node, label])
    whole.graph.initializer.extend(added.initializer)
    return sealed(whole, info)


def _outputs(info: Metadata, standard: Tensor, old: dict[str, Tensor], weights: NDArray) -> dict[str, Tensor]:
    parts, p = parts_of(info), old["probabilities"]
    of_class = np.array([[part.label == name for name in info.classes] for part in parts], float)
    shares = p @ of_class.T
    branches = {}
    for layer in (name.removeprefix("p_") for name in old if name != "probabilities"):
        kinds = [part.kind.name if part.kind and part.kind.layer == layer else None for part in parts]
        branches[layer] = np.array([[kind == value for kind in kinds] for value in info.layers[layer]], float)
    if branches:
        # As in `evidence`: a kind with a layer gets its branch's probability, and the other kind what is left.
        own = op("Min", op("Sum", *(old[f"p_{layer}"] @ picks for layer, picks in branches.items())), shares)
        is_rest = np.array([bool(part.kind and not part.kind.layer) for part in parts], float)
        is_ordinary = np.array([part.kind is None for part in parts], float)
        shares = own + (shares - own.sum(1)).clip(0.0) * is_rest + shares * is_ordinary
    moved = standard @ (weights[:-1] / (len(weights) - 1) ** 0.5) + BIAS_SIZE * weights[-1]
    new = op("Softmax", (shares + FLOOR).log() + moved)
    if info.ordinary:
        # Silence is no event, whatever was learnt.
        events = p @ np.array([[name != info.ordinary] for name in info.classes], float)
        new = op("Where", events > 0.0, new, shares)
    outputs = {"probabilities": new @ of_class}
    for layer, picks in branches.items():
        taken, others = new @ picks.T, (old[f"p_{layer}"] + FLOOR**3) * (1 - picks.sum(axis=1))
        outputs[f"p_{layer}"] = taken + others / others.sum(1) * (1.0 - taken.sum(1))
    return outputs
