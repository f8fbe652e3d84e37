"""Operations for rules that are written once and run twice: on numbers in Python, and on tensors to become a graph.

Such a rule uses arithmetic, comparisons, `&`, `|` and these functions, and never `if` on a value.
"""

from typing import Any

import numpy as np

Value = Any
"""A number or a bool, an array of them, or a `support.graph.Tensor`."""
_BOOLS = (bool, np.bool_)


def where(condition: Value, yes: Value, no: Value) -> Value:
    if isinstance(condition, _BOOLS):
        return yes if condition else no
    if isinstance(condition, np.ndarray):
        return np.where(condition, yes, no)
    return condition.where(yes, no)


def larger(first: Value, second: Value) -> Value:
    return where(first > second, first, second)


def smaller(first: Value, second: Value) -> Value:
    return where(first < second, first, second)


def count(flags: Value) -> Value:
    """How many of a vector's flags are true."""
    return np.count_nonzero(flags) if isinstance(flags, np.ndarray) else flags.count()
