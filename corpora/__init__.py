"""Layouts, labels, who speaks, and folds."""

from ..audio.decoding import read_audio
from .table import read_corpus

__all__ = ["read_audio", "read_corpus"]
