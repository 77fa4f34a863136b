from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.operation import Operation

from approvals import clock, health
from approvals.errors import Unavailable
from approvals.models import Agent
from approvals.realtime import long_poll
from approvals.security import receipts
from approvals.web import responses
from approvals.web.api import actions, events, examples, files, handler, outputs, runs, standing
from approvals.web.api.requests import ApiRequest, BearerKey, ExactParser, known_parameters_only

_ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds", "required": True, "schema": {"type": "integer"}}}
_TRY_LATER = (
    "Too many requests or open waits. For a park, a claim, a resume or a receipt, also `agent_paused`; "
    "for a new action or run, also `too_many_pending`."
)
_ERRORS = {
    "4XX": {"description": "Refused", "content": _ERROR},
    429: {"description": _TRY_LATER, "headers": _RETRY_AFTER, "content": _ERROR},
    503: {"description": "Unavailable for now", "headers": _RETRY_AFTER, "content": _ERROR},
}


class Api(NinjaAPI):
    def create_temporal_response(self, request: HttpRequest) -> Any:
        """Every view returns its own response, so ninja need not build a spare one for each request."""

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return str(operation.view_func.__name__)

    def get_openapi_schema(self, **kwargs: Any) -> Any:
        """Adds what ninja cannot see: the errors, examples, and the shorter forms that a request may take."""
        document = super().get_openapi_schema(path_prefix="/v1/")
        schemas = document["components"]["schemas"]
        error = outputs.Error.model_json_schema(ref_template="#/components/schemas/{model}")
        schemas |= error.pop("$defs") | {"Error": error}
        for name, example in examples.BODIES.items():
            schemas[name]["examples"] = [example]
        ask = schemas["Ask"]["properties"]
        ask["preview"] = {"anyOf": [ask["preview"], {"type": "string"}]}
        for operations in document["paths"].values():
            for operation in operations.values():
                operation["responses"] |= _ERRORS
                if (body := operation.get("requestBody")) and "application/json" in body["content"]:
                    name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
                    body["required"] = "required" in schemas[name]
        return document


api = Api(
    title="hitl",
    version=version("hitl-approvals"),
    description="An approval gate for AI agents. Times are whole Unix seconds.",
    servers=[{"url": settings.HITL_BASE_URL}],
    auth=BearerKey(),
    parser=ExactParser(),
    docs_url=None,
    urls_namespace="api",
)
for error_type in (Exception, HttpError, ValidationError):
    api.add_exception_handler(error_type, handler.error_response)
api.add_decorator(known_parameters_only)
api.add_router("", actions.router)
api.add_router("", files.router)
api.add_router("", runs.router)
api.add_router("", standing.router)
api.add_router("", events.router)


@api.get("/me", response=outputs.Me, tags=["keys"])
def get_me(request: ApiRequest) -> HttpResponse:
    """Whose key this is."""
    me = {"type": request.actor.type, "name": request.actor.name}
    if request.actor.is_agent:
        return responses.json(
            me | {"webhook_secret": Agent.objects.get(name=request.actor.name).webhook_secret}
        )
    return responses.json(me | ({"read_only": True} if request.auth.is_read_only else {}))


def reference(request: HttpRequest) -> HttpResponse:
    response = render(request, "api/reference.html")
    response["Content-Security-Policy"] = (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
    )
    return response


@require_GET
def receipt_keys(request: HttpRequest) -> HttpResponse:
    return responses.json(receipts.key_set())


def alive(request: HttpRequest) -> HttpResponse:
    return responses.json({"status": "ok"})


def ready(request: HttpRequest) -> HttpResponse:
    if long_poll.is_closing():
        raise Unavailable("This process is stopping.")
    if stalled := health.stalled():
        raise Unavailable(f"Background work has stalled: {', '.join(stalled)}.")
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")
    # Neither is a reason to send this process no requests: a read-only database would take them all out.
    warnings = [f"Background work is failing: {name}." for name in health.failing()]
    warnings += filter(None, [clock.skew_warning()])
    return responses.json({"status": "ready"} | ({"warnings": warnings} if warnings else {}))


urlpatterns = [
    path("v1/docs", reference, name="api_reference"),
    path("v1/", api.urls),  # named after their views: reverse("api:get_action", args=[id])
    path(".well-known/jwks.json", receipt_keys, name="receipt_keys"),
    path("healthz", alive, name="healthz"),
    path("readyz", ready, name="readyz"),
]
