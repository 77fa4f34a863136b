def link() -> str | None:
    """The one-time link that creates the first admin, while there are no users."""
    return None
