"""Splits, metrics, and the harness that runs models on them."""
