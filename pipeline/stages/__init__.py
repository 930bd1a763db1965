"""The functions that tasks run. Each reads `job.inputs` and writes under `job.out`."""
