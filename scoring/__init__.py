"""Predictions to numbers: metrics, intervals, events."""
