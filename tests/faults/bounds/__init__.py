"""Limits, spot checks, standing approvals and pauses: the work that presses on them, and its checker."""
