class BenchError(Exception):
    """A failure that needs only its message, with no traceback."""
