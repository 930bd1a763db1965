"""Label tables, images, splits and balancing, as plain functions over arrays and tables."""
