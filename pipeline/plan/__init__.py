"""Which tasks a run needs. It imports no heavy library, so that `status` is quick."""
