"""The A2A agent at /a2a, and its card."""
