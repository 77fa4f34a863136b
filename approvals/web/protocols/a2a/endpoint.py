"""The agent's card, and JSON-RPC in versions 1.0 and 0.3."""

import logging

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.routes.common import DefaultServerCallContextBuilder
from django.conf import settings
from starlette.requests import Request
from starlette.routing import Router

from approvals.web.protocols import actions, large_actions
from approvals.web.protocols.a2a.handler import EXCHANGE, TaskHandler
from approvals.web.protocols.exchange import Exchange

_MEDIA_TYPES = ["application/json", "text/plain"]

# These log a traceback, quoting the request, for each caller's mistake. `Exchange` logs our own failures.
for _name in ("a2a.server.routes.jsonrpc_dispatcher", "a2a.compat.v0_3.jsonrpc_adapter"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


async def serve(exchange: Exchange) -> None:
    match exchange.message:
        case {"params": {"message": {"parts": [_, *_] as parts} as message}}:
            exchange.arguments = parts
            message["parts"] = [{"kind": "text", "text": "read from the exchange"}]
        case {"method": "GetTask" | "tasks/get", "params": {"id": str(action_id)}}:
            await large_actions.hand_over_if_large(exchange, action_id)
        case {"method": "ListTasks", "params": {"includeArtifacts": True} | {"include_artifacts": True}}:
            large_actions.hand_over()
    await exchange.delegate_to(_router)


class _ContextBuilder(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state[EXCHANGE] = Exchange.of(request.scope)
        return context


def _card() -> types.AgentCard:
    url = f"{settings.HITL_BASE_URL}/a2a"
    key = types.HTTPAuthSecurityScheme(scheme="bearer", description="A key from `hitl key add --agent NAME`.")
    approval = types.AgentSkill(
        id="approval",
        name="Get a step approved",
        description="Send a JSON object with kind, title, preview and the payload that you would execute. "
        "The task is input-required until a person decides, and completed only if they approve. Its "
        "artifact is the decision: execute its final_payload, which the reviewer may have edited.",
        tags=["approval", "human-in-the-loop"],
        examples=['{"kind": "refund.issue", "title": "Refund", "preview": "40 EUR", "payload": {"eur": 40}}'],
    )
    question = types.AgentSkill(
        id="question",
        name="Ask a person",
        description="Send a question as plain text. Once the task is completed, its artifact has the answer.",
        tags=["question", "human-in-the-loop"],
        examples=["Which warehouse should ship order 1042?"],
    )
    return types.AgentCard(
        name="hitl",
        description="Puts a step or a question in front of a person, and returns their decision.",
        version=actions.SERVER_VERSION,
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"agentKey": types.SecurityScheme(http_auth_security_scheme=key)},
        security_requirements=[types.SecurityRequirement(schemes={"agentKey": types.StringList()})],
        default_input_modes=_MEDIA_TYPES,
        default_output_modes=_MEDIA_TYPES,
        skills=[approval, question],
    )


_router = Router(
    [
        *create_agent_card_routes(_card(), cache_control="max-age=300"),
        *create_jsonrpc_routes(
            TaskHandler(), "/a2a", context_builder=_ContextBuilder(), enable_v0_3_compat=True
        ),
    ]
)
