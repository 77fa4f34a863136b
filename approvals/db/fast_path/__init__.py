"""The reads and writes that every request makes, without the ORM's cost for each call.

Compiling a queryset costs several times what running it does, and each row written costs a round trip.
Everything else uses the ORM. Add a query here only when a profile asks for it.
"""

from approvals.db.fast_path._execute import execute, script
from approvals.db.fast_path._instances import new_row
from approvals.db.fast_path._writes import write

__all__ = ["execute", "new_row", "script", "write"]
