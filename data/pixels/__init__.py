"""Decoding, the store of decoded images, and preprocessing."""
