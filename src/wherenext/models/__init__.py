"""The models, one to a file. `registry` lists them, and `creating` makes one from its name."""
