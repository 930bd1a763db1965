"""A run's settings: presets, merging and validation."""
