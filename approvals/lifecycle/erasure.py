def apply_retention() -> bool:
    """True if more are waiting."""
    return False
