"""Run lesionforge from a clone. `--help` lists the commands."""

from lesionforge.pipeline.cli import program

if __name__ == "__main__":
    program()
