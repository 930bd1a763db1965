"""The functions that tasks run. Each reads the paths that it is given, and writes in `job.out`."""
