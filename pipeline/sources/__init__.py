"""A module for each entry of the table of image sources. Each is a `plan.supply.SourceModule`."""
