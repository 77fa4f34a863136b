def seal_new_events() -> bool:
    """True if more are waiting."""
    return False
