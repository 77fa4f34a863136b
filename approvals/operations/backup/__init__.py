"""Backups that load into either kind of database, in this release and every later one."""
