"""The command line, and the launchers."""

from fpwb.cli.commands import main

__all__ = ["main"]
