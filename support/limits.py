"""Limits that several parts of the product enforce."""

MAX_CLIP_S = 60
"""The longest audio that is scored as one window."""
BRIEF_BYTES = 2**20
"""Work on a smaller file is too little to divide, so such files are taken several at a time."""
