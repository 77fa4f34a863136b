"""What static/js/passkeys.js adds to a form."""

from django.http import HttpRequest

from approvals.security.passkeys import Proof


def wants_prompt(request: HttpRequest) -> bool:
    """The first of a form's two posts. It changes nothing."""
    return request.POST.get("step") == "prompt"


def proof_in(request: HttpRequest, field: str = "passkey") -> Proof | None:
    response = request.POST.get(field)
    return Proof(request.POST.get("ticket", ""), response) if response else None
