"""The replay, and the families of signals that it computes, one to a file."""
