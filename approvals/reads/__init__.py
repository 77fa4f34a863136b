"""Reads scoped to the caller, and the forms in which their results are shown."""
