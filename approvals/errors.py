"""The ways a request is refused. `approvals.web.refusals` turns them into responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Issue:
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class Refusal(Exception):
    """A request that will not be carried out, with a cause fit to show to its sender."""

    status = 400
    code = "invalid_request"

    def __init__(
        self, message: str, *, code: str | None = None, issues: Sequence[Issue] = (), **details: Any
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.issues = list(issues)
        self.details = details

    @classmethod
    def at(cls, path: str, message: str) -> Self:
        return cls.of([Issue(path, message)])

    @classmethod
    def of(cls, issues: Sequence[Issue]) -> Self:
        return cls("; ".join(map(str, issues[:5])), issues=issues[:50])

    def document(self) -> dict[str, Any]:
        issues = [{"path": issue.path, "message": issue.message} for issue in self.issues]
        listed = {"issues": issues} if issues else {}
        return {"error": self.code, "message": self.message, **listed, **self.details}


class Invalid(Refusal):
    pass


class Unauthenticated(Refusal):
    status = 401
    code = "unauthorized"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class MethodNotAllowed(Refusal):
    status = 405
    code = "method_not_allowed"

    def __init__(self, allowed: str) -> None:
        super().__init__(f"This route takes {allowed}.")
        self.allowed = allowed


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too_large"


class Unacceptable(Refusal):
    """A decision's edits or answer."""

    status = 422
    code = "unacceptable"


class InternalError(Refusal):
    status = 500
    code = "internal_error"


class TryLater(Refusal):
    def __init__(self, message: str, *, code: str | None = None, retry_after: int = 1) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after


class TooMany(TryLater):
    status = 429
    code = "rate_limited"


class Unavailable(TryLater):
    status = 503
    code = "unavailable"


class WrongKey(Unavailable):
    """This process's secret key is not the database's."""
