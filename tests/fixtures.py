"""The directory of files that released versions of fpwb wrote."""

from pathlib import Path

RELEASED = Path(__file__).with_name("released")
