"""One small reader per way of storing a corpus. Each gives rows; a folder's reader gives none if it does not apply."""

from typing import Any

Row = dict[str, Any]
"""`path` and any of a manifest's other columns. `origin` says where it was written, for messages."""
TIER = "tier"
"""The column for the tier of a TextGrid or an ELAN file that a label stands on."""
