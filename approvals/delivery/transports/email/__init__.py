"""Email to people."""
