"""Webhooks to agents."""
