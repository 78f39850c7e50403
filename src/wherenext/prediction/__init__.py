"""A fitted model over a living table of visits: its answers, its updates and its file."""
