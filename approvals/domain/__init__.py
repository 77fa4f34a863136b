"""What actions, runs, policies and events are, as pure functions. Nothing here imports Django."""
