"""Distances, the Optimum-Path Forest and pattern classifiers."""
