"""A model slid over audio that arrives in chunks, in constant memory."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from numpy.typing import ArrayLike, NDArray

from ..audio.decoding import as_waveform
from ..audio.windows import DEFAULT_WINDOW_S, Windower, level_db, treble
from ..support.errors import VoxError, listed
from ..support.spelling import key
from .dozing import Doze
from .events import Event, EventTracker, Tracker
from .faults import Fault, FaultWatch
from .model import Metadata, Model, load_model
from .rules import Rule, evidence


def rule_of(info: Metadata) -> Rule:
    return Rule.of(vars(info))


def event_labels(info: Metadata, label: str | None = None) -> list[str]:
    """The class that was asked for, else every class but the ordinary one."""
    labels = [name for name in info.classes if (key(name) == key(label) if label else name != info.ordinary)]
    if not labels:
        raise VoxError(f'the model has no class "{label}". It has: {listed(info.classes)}.')
    return labels


class Detector:
    """Finds events in audio that arrives in chunks. The size of the chunks never changes its answer.

    Parameters
    ----------
    model : Model, str or Path
        A model, or what `load_model` takes.
    label : str, optional
        Look for this class only. By default, for all but the ordinary one.
    threshold : float from 0 to 1, optional
        The score at which an event begins, if not the model's own.
    hop_s : float, optional
        Seconds between windows, if not the model's own.
    on_window : callable, optional
        Gets every window's start and end in seconds, and its probabilities by layer.
    on_fault : callable, optional
        Gets each fault as it begins and as it ends. Without it, faults go to the log.
    tracker, mapper : callable, optional
        What turns scores into events; and a `map`, such as a thread pool's, that scores the windows.

    Examples
    --------
    >>> list(Detector("starter").run([read_audio("ride.wav")]))
    """

    def __init__(
        self,
        model: Model | str | Path,
        *,
        label: str | None = None,
        threshold: float | None = None,
        hop_s: float | None = None,
        on_window: Callable[[float, float, dict[str, NDArray]], None] | None = None,
        on_fault: Callable[[Fault], None] | None = None,
        tracker: Callable[[str, Rule], Tracker] = EventTracker,
        mapper: Callable[..., Iterable[NDArray]] = map,
    ) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        info = self.model.info
        window_s = info.window_s or DEFAULT_WINDOW_S
        hop_s = min(info.hop_s, window_s) if hop_s is None else hop_s
        if not 0.01 <= hop_s <= window_s:
            raise VoxError(f"the hop must be from 0.01 s to the window's {window_s:g} s.")
        rule = rule_of(info) if threshold is None else rule_of(info)._replace(threshold=threshold)
        self._rule, self._doze = rule, Doze()
        # A search ranks all of a recording, so it leaves no window out.
        below = info.doze_below if tracker is EventTracker else 0
        self._dozing = {"below": below, "length": window_s, "hop": hop_s}
        self._event_columns = [info.classes.index(name) for name in event_labels(info)]
        self._windower = Windower(round(window_s * self.model.rate), round(hop_s * self.model.rate))
        self._trackers = {info.classes.index(name): tracker(name, rule) for name in event_labels(info, label)}
        self._on_window, self._map = on_window, mapper
        self._watch = FaultWatch(self.model.rate, on_fault)
        self.windows = self.unfamiliar = 0

    @property
    def faults(self) -> list[Fault]:
        """Those that have begun and are not over."""
        return list(self._watch.open.values())

    def feed(self, chunk: ArrayLike) -> list[Event]:
        """Hear some more audio.

        Parameters
        ----------
        chunk : array of shape (samples,)
            Mono, at the model's sample rate, of any length.

        Returns
        -------
        list of Event
            Those that began or ended. Each event comes twice, first with `ongoing` true.
        """
        # The copy lets the caller reuse its buffer, as sound cards' callbacks do.
        samples = as_waveform(chunk).copy()
        self._watch.hear(samples)
        return self._score(self._windower.feed(samples))

    def finish(self) -> list[Event]:
        """Call once, at the end: scores what is left and closes any open event."""
        events = self._score(self._windower.finish())
        return events + [event for tracker in self._trackers.values() for event in tracker.finish()]

    def run(self, chunks: Iterable[ArrayLike]) -> Iterator[Event]:
        """`feed` each of the `chunks`, then `finish`, and give the events as they come."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def _score(self, windows: list[tuple[int, NDArray]]) -> list[Event]:
        events, quietest_db = [], self.model.info.task["window"].get("drop_below_db")
        for (first, window), values in zip(windows, self._map(self.model, [w for _, w in windows]), strict=True):
            start, end = first / self.model.rate, (first + len(window)) / self.model.rate
            scores = self.model.split(values)
            novel = bool((scores["novelty"] > 1).any())
            self.windows, self.unfamiliar = self.windows + 1, self.unfamiliar + novel
            self._watch.note(start, end, novel=novel)
            if self._on_window:
                self._on_window(start, end, scores)
            level = {"level_db": level_db(window), "drop_below_db": quietest_db}
            shares = {
                column: evidence(self._rule, scores["class"][column], scores, self.model.info.layers, **level)
                for column in self._event_columns
            }
            counts = not self._dozes(window, float(sum(own.sum() for own in shares.values())))
            for column, tracker in self._trackers.items():
                events += tracker.feed(start, end, *(shares[column] * counts).tolist())
        return events

    def _dozes(self, window: NDArray, p_event: float) -> bool:
        """Whether a device would have left this window out. Here all are scored, so that cores can share them."""
        if not self._dozing["below"]:
            return False
        before, own = self._doze, float(treble(window))
        self._doze = before.after(p_event, own, **self._dozing)
        return before.skips(own)
