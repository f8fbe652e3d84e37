"""What a row is for. A role is never spelt as a fold's name, since a corpus may name its folds as it likes."""

EXAMPLE = "example"
BACKGROUND = "background"
"""Ordinary audio that is learnt from, and scored apart."""
DEV = "dev"
"""Chooses settings and checkpoints; is neither learnt from nor scored."""
TEST = "test"
"""Only ever scored."""
GAP = "gap"
"""As read, a stretch that no label covers. It becomes an ordinary example, or is left out."""
SHORTEST_GAP_S = 1.0

TRAIN_ONLY = ""
"""The fold of rows that are never scored."""
