"""Templates, style and scripts, and their rendering."""
