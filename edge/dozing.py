"""Leaving windows out while nothing happens. `detect`, the scoring and the device's file share this; see `dual`.

Windows overlap, so after one that is clearly ordinary the next few can go unscored, and still every sample is heard
in some window. A rise in the treble, as at the start of a scream, wakes the alarm at once.
"""

from typing import NamedTuple

from .dual import Value, where

WAKING_DB = 2


class Doze(NamedTuple):
    left: Value = 0.0
    """How many more windows may be left out."""
    treble: Value = 0.0
    """The last window's; see `audio.windows.treble`."""

    def skips(self, treble: Value) -> Value:
        return (self.left > 0.0) & (treble <= self.treble * 10 ** (WAKING_DB / 10))

    def after(self, p_event: Value, treble: Value, *, below: float, length: float, hop: float) -> Doze:
        """The state after a window. `p_event` is its probability of any event, and is ignored if it was left out."""
        covered = float(max(int(length / hop + 1e-6) - 1, 0))
        return Doze(where(self.skips(treble), self.left - 1.0, where(p_event < below, covered, 0.0)), treble)
