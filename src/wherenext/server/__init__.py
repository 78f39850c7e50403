"""The HTTP service over one model file. It needs the `serve` extra."""
