"""Where a data set's files lie: folders, archives and downloads."""
