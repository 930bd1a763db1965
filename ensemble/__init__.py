"""Fine-tuning, averaging, calibration and metrics."""
