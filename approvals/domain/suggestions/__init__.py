"""A draft policy, derived from actions that people approved untouched."""
