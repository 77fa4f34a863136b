"""A short way to the database, for the few queries that every request makes.

Compiling a queryset costs several times what running it does, and so does a round trip for each row written.
The queries are still stated as querysets, and the columns still come from the models.
"""

from approvals.db.fast_path._compiler import compiled
from approvals.db.fast_path._instances import new
from approvals.db.fast_path._writes import Statement, write

__all__ = ["Statement", "compiled", "new", "write"]
