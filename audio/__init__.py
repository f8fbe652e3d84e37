"""Decoding, windows, noise, augmentation and synthetic voices."""
