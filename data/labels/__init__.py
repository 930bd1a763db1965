"""Label tables, their columns, and matching their rows to files."""
