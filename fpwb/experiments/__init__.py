"""Gallery search, splits, accuracy measures, sweeps and the papers' tables."""
