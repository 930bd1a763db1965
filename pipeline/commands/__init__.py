"""One function a command. The command line and the Python interface both call these."""
