"""Tasks, their cache and their dispatch. It knows nothing of lesions."""
