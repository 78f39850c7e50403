def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test ids, which all workers must agree on: gzip's hold the time."""
    return argname if isinstance(val, bytes) else None
