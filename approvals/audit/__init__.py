"""The audit record: append, seal, verify, export."""
