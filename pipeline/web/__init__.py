"""A loaded model behind a page and a JSON interface."""
