"""The stages in order. Apart from the plan, so that `--help` imports nothing else."""

STAGES = ("ingest", "split", "bank", "gan", "gate", "compare", "train", "ensemble", "report")
