"""Sample agents for `hitl demo`. They use the real API, as any agent would."""
