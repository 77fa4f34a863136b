from django.http import HttpResponse
from ninja import Query, Router

from approvals import lifecycle
from approvals.domain.fields import FileName
from approvals.reads import files
from approvals.web import downloads, responses
from approvals.web.api import outputs
from approvals.web.api.requests import BODY_AS_SENT, ApiRequest

router = Router(tags=["files"])

_BINARY = {"schema": {"type": "string", "format": "binary"}}


@router.post(
    "/files",
    response={201: outputs.File},
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}},
)
def upload_file(request: ApiRequest, name: Query[FileName]) -> HttpResponse:
    """Stores the body as it is, for an action's `attachments`. Its type comes from its bytes."""
    file = lifecycle.upload_file(actor=request.actor, name=name, data=request.META[BODY_AS_SENT])
    return responses.json(file.described(), 201)


@router.get("/files/{id}", openapi_extra={"responses": {200: {"content": {"*/*": _BINARY}}}})
def get_file(request: ApiRequest, id: str) -> HttpResponse:
    """The same bytes, for its agent and for whoever may see an action that it is attached to."""
    return downloads.response(files.get(request.actor, id))
