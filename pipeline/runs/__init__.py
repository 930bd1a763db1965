"""A run's folder: starting, resuming and inspecting it."""
