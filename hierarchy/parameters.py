"""What the cascade's parameters may be."""

import math
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any

from ..support.errors import VoxError, listed

PER_LAYER = ("C", "kernel", "gamma", "weighting")


def _between(low: float, high: float) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high


_POSITIVE = (_between(math.ulp(0), math.inf), "a number above 0")
_SHARE = (_between(0, 1), "a number from 0 to 1")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "C": _POSITIVE,
    "gamma": _POSITIVE,
    "weighting": (_between(0, math.inf), "a number of 0 or more"),
    "share": _SHARE,
    "blend": _SHARE,
    "kernel": (lambda value: value in ("rbf", "linear"), '"rbf" or "linear"'),
    "routing": (lambda value: value in ("soft", "hard"), '"soft" or "hard"'),
    "max_landmarks": (lambda n: n is None or (isinstance(n, Integral) and int(n) > 0), "a count above 0, or None"),
    "layer_params": (lambda value: value is None or isinstance(value, Mapping), "a dict by layer, or None"),
}


def check_parameters(params: Mapping[str, Any], layers: Collection[str]) -> None:
    """`layers` names all that `fit` was given, and the class layer."""
    _check_values(params, where="")
    if params["context"] not in (None, "gender", *layers):
        raise VoxError(f'context: there is no layer "{params["context"]}". There are: {listed(layers)}.')
    for layer, own in (params["layer_params"] or {}).items():
        if layer not in layers:
            raise VoxError(f'layer_params: there is no layer "{layer}". There are: {listed(layers)}.')
        if not isinstance(own, Mapping) or not set(own) <= set(PER_LAYER):
            raise VoxError(f'layer_params["{layer}"] may set {listed(PER_LAYER)}, not {own!r}.')
        _check_values(own, where=f'layer_params["{layer}"]: ')


def _check_values(params: Mapping[str, Any], *, where: str) -> None:
    for name, (allowed, wanted) in _RULES.items():
        if name in params and not allowed(params[name]):
            raise VoxError(f"{where}{name} must be {wanted}, not {params[name]!r}.")
