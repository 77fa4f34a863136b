"""The rules, as pure functions. Nothing here imports Django or touches a database."""
