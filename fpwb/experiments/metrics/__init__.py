"""experiments/metrics."""
