"""Corpora to one `Dataset`: extraction, tables, copies, weights."""
