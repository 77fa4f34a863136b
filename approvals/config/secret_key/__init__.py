"""Which secret key a database has, and changing it. `approvals.keyring` has the uses of the key."""
