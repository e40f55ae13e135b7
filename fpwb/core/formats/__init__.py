"""Encoders and parsers of the template formats: CSV, ISO 19794-2, ANSI 378, NBIS and .mnt."""
