"""Run lesionforge from a clone. `--help` lists the commands."""

from lesionforge.pipeline.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
