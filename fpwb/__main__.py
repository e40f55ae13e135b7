"""Entry point of `python -m fpwb`."""

from fpwb.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
