"""Messages to teams' channels, through Apprise."""
