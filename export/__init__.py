"""A model to a checked file: joining graphs, parity, size, threshold."""
