"""A finished model, whether it lies in a run or in an export."""
