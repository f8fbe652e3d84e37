"""The whole alarm as one graph: audio and a state in; the next state, the alarm, a score and a fault out.

The state is the latest audio, then the microphone's check, then the event rules. It holds no clock.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import onnx

from ..audio.windows import DEFAULT_WINDOW_S, treble
from ..edge.detector import event_labels, rule_of
from ..edge.dozing import Doze
from ..edge.dual import larger
from ..edge.faults import BLOCK_S, Microphone
from ..edge.model import Metadata, Model
from ..edge.rules import State, at_rest, branch_columns, shares_of, step
from ..edge.unpacking import STREAM_PREFIX, WINDOW_INPUT, rename_input
from ..support.errors import VoxError
from ..support.graph import (
    BOOL,
    FLOAT,
    INT,
    Tensor,
    concat,
    constant,
    either,
    inline,
    op,
    placeholder,
    repeat,
    split,
    to_model,
)
from .joining import seal

FAULT_CODES = {"dead": 1, "clipping": 2}
LOUDEST = 2.0**16
"""Samples are cut off here, far beyond full scale, so that no power overflows."""


def check_streams(info: Metadata, *, name: str) -> None:
    if info.input != "audio":
        raise VoxError(f"{name}: takes {info.input}, not audio. --stream needs an SVM on the classic or extended set.")
    if not info.ordinary:
        raise VoxError(f'{name}: its task has no "ordinary" class, so there is no alarm for --stream to raise.')


def stream_file(model: Model) -> bytes:
    info = model.info
    window_s = info.window_s or DEFAULT_WINDOW_S
    length, hop, block = (round(s * model.rate) for s in (window_s, min(info.hop_s, window_s), BLOCK_S))
    alarm = _Alarm(model, length=length, hop=hop)
    kept, check_size = max(length, block), len(list(_leaves(Microphone())))
    sizes = [kept, 1, 1, check_size, alarm.size]

    audio, state = placeholder(), placeholder()
    held, in_block, in_window, check, rules = split(state, sizes)
    # NaN and infinity become silence.
    heard = concat([held, (abs(audio) <= np.finfo(np.float32).max).where(audio, 0.0).clip(-LOUDEST, LOUDEST)])

    def slide(waiting: Tensor, first: Tensor, then: Callable[..., Tensor], size: int, by: int) -> tuple[Tensor, Tensor]:
        """Run `then` on each stretch that is complete. `waiting` counts the samples that the next one has so far."""
        start, arrived = kept - waiting.to(INT), waiting.to(INT) + audio.length(0)
        complete = (arrived + (by - size)).clip(0) / by

        def turn(number: Tensor, value: Tensor) -> Tensor:
            offset = start + number * by
            return then(heard[offset : offset + size], value)

        return (arrived - complete * by).to(FLOAT), repeat(complete, turn, first, uses=[heard, start])

    def listen(samples: Tensor, old: Tensor) -> Tensor:
        return _pack(_unpack(Microphone(), old, width=1).after(samples, block))

    in_block, check = slide(in_block, check, listen, block, block)
    in_window, outcome = slide(in_window, alarm.begin(rules), alarm.hear, length, hop)
    rules, was_on, score = split(outcome, [alarm.size, 1, 1])
    microphone = _unpack(Microphone(), check, width=1)
    faults = [getattr(microphone, kind).is_fault.to(INT) * code for kind, code in FAULT_CODES.items()]
    whole = to_model(
        {"audio": (audio, FLOAT, ["samples"]), "state": (state, FLOAT, [sum(sizes)])},
        {
            "next_state": (concat([heard[-kept:], in_block, in_window, check, rules]), FLOAT, [sum(sizes)]),
            "alarm": ((was_on > 0.0).reshape(), BOOL, []),
            "score": (score.reshape(), FLOAT, []),
            "fault": (sum(faults[1:], faults[0]).reshape(), INT, []),
        },
        prefix=STREAM_PREFIX,
    )
    # Out here, since onnxruntime copies what is inside a loop once for each level.
    whole.graph.initializer.extend(alarm.graph.initializer)
    whole.producer_name = "voxcascade"
    return seal(whole, info)


class _Alarm:
    """The window model and the event rules. Each number of their state is a vector, over the classes of event.

    From window to window it carries that state, then whether an event has been on in this call, then the score.
    """

    def __init__(self, model: Model, *, length: int, hop: int) -> None:
        self.info, self.length, self.hop = model.info, length, hop
        self.graph = rename_input(onnx.load_from_string(model.graph).graph, WINDOW_INPUT)
        self.columns = [self.info.classes.index(label) for label in event_labels(self.info)]
        # Times are counted in samples, which float32 holds exactly.
        self.rule = rule_of(self.info)._replace(min_duration_s=self.info.min_duration_s * model.rate - 0.01)
        self.at_rest = (Doze(), at_rest(self.rule))
        self.size = len(list(_leaves(self.at_rest))) * len(self.columns)

    def begin(self, rules: Tensor) -> Tensor:
        return concat([rules, *self._outputs(self._unpack(rules)[1])])

    def hear(self, window: Tensor, carried: Tensor) -> Tensor:
        rules, was_on, _ = split(carried, [self.size, 1, 1])
        (doze, before), width = self._unpack(rules), len(self.columns)
        shares, kinds = self._shares(window), len(self.rule.ways)
        if self.info.doze_below:
            own = treble(window).take([0] * width)
            shares = either(doze.skips(own)[:1], constant(np.zeros(kinds * width)), shares, uses=[window])
            doze = doze.after(shares.sum(0), own, below=self.info.doze_below, length=self.length, hop=self.hop)
        length = np.full(width, float(self.length))
        after = step(self.rule, before, split(shares, [width] * kinds), length=length, advance=float(self.hop))
        is_on, score = self._outputs(after)
        return concat([_pack((doze, after)), op("Max", was_on, is_on), score])

    def _shares(self, window: Tensor) -> Tensor:
        """The window model's evidence for each kind of each class, end to end."""
        outputs = inline(self.graph, window.reshape(1, self.length))
        p = outputs["probabilities"].reshape(-1).take(self.columns)
        if (quietest_db := self.info.task["window"].get("drop_below_db")) is not None:
            p = (window.square().sum(0) < self.length * 10 ** (quietest_db / 10)).where(0.0, p)
        branches = {
            kind: outputs[f"p_{kind.layer}"].reshape(-1).take([column])
            for kind, column in branch_columns(self.rule, self.info.layers).items()
        }
        return concat(shares_of(self.rule, p, branches))

    def _unpack(self, rules: Tensor) -> tuple[Doze, State]:
        return _unpack(self.at_rest, rules, width=len(self.columns))

    def _outputs(self, state: State) -> tuple[Tensor, Tensor]:
        return state.announced.to(FLOAT).max(0), reduce(larger, [own.smoothed for own in state.kinds]).max(0)


def _leaves(tree: Any) -> Iterator[Any]:
    """The values in nested tuples."""
    for item in tree:
        yield from _leaves(item) if isinstance(item, tuple) else [item]


def _pack(tree: tuple) -> Tensor:
    return concat([op("Cast", leaf, to=FLOAT) for leaf in _leaves(tree)])


def _unpack(like: Any, packed: Tensor, *, width: int) -> Any:
    """Nested tuples of the same form as `like`, with `width` numbers of `packed` for each of its values."""
    parts = iter(split(packed, [width] * len(list(_leaves(like)))))

    def fill(item: Any) -> Any:
        if isinstance(item, tuple):
            return getattr(type(item), "_make", tuple)([fill(own) for own in item])
        return next(parts) > 0.0 if isinstance(item, bool) else next(parts)

    return fill(like)
