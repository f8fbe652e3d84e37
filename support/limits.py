"""Limits that several parts of the product enforce."""

MAX_CLIP_S = 60
"""The longest audio that is scored as one window."""
