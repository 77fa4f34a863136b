"""The only writer of people, teams, agents, keys and policies."""
