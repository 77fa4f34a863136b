"""Metrics, backups and logs."""
