"""The command line, run folders, caching, workers, the review page and the report."""
