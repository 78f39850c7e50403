"""The five methods that MDC-MCM's paper compares it with, and what only they need."""
