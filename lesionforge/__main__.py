"""`python -m lesionforge`."""

from lesionforge.pipeline.cli import program

if __name__ == "__main__":
    program()
