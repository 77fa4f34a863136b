"""Django's own commands for accounts, made to leave an audit event."""
