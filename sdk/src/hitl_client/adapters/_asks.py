"""What reviewers are shown: a tool call as an action, with its schema and the conversation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hitl_client import _json
from hitl_client._errors import Refused
from hitl_client._json import Json
from hitl_client._log import log
from hitl_client._records import Ask
from hitl_client._schemas import UNCHECKED, loosened

# One park's actions share this. It is within the limit of one context, and fits beside a full checkpoint.
_CONVERSATION_BYTES = 3 * 1024 * 1024
_LONGEST_KIND = 100
_SCHEMA_PATH = re.compile(r"actions\.(\d+)\.(payload_schema|answer_schema)\b")

TEXT_ANSWER = {"type": "string", "minLength": 1}


def kind_of(name: str) -> str:
    return " ".join(name.split())[:_LONGEST_KIND]


def tool_ask(
    name: str,
    arguments: Json,
    transcript: list[Json],
    *,
    description: str | None = None,
    schema: Mapping[str, Json] | None = None,
    editable: bool = True,
    question: bool = False,
) -> Ask:
    """The title goes into notifications, and the preview outlives an edit, so neither holds an argument."""
    editable = editable and not question and isinstance(arguments, dict) and bool(arguments or schema)
    kind = kind_of(name)
    return Ask(
        kind,
        f"Answer {kind}" if question else f"Call {kind}",
        description or f"The agent wants to call {name}.",
        payload=arguments,
        editable=["payload"] if editable else None,
        payload_schema=schema if isinstance(arguments, dict) and not question else None,
        answer_schema=TEXT_ANSWER if question else None,
        context={"transcript": transcript},
    )


def parsed_arguments(text: str | None) -> Json:
    """A model's arguments with every digit. What is not JSON stays text."""
    try:
        return _json.loads(text or "{}")
    except ValueError:
        return text


def with_conversation(asks: Sequence[Ask]) -> list[Ask]:
    """The asks, each with as much of its transcript as the server takes."""
    room = _CONVERSATION_BYTES // len(asks)
    transcripts = [_newest((ask.context or {}).get("transcript", []), room) for ask in asks]
    return [
        replace(ask, context={"transcript": transcript} if transcript else None)
        for ask, transcript in zip(asks, transcripts, strict=True)
    ]


def _newest(messages: list[Json], room: int) -> list[Json]:
    kept: list[Json] = []
    longest = room // 4
    for message in reversed(messages):
        if len(text := _json.dumps(message)) > longest:
            content = message["content"] if isinstance(message.get("content"), str) else text
            # Twelve bytes is the most that one character takes in JSON.
            message = {"role": message["role"], "content": f"{content[: longest // 12]}… [cut short]"}
        room -= len(_json.dumps(message)) + 1
        if room < 0:
            kept.append(
                {"role": "system", "content": f"[{len(messages) - len(kept)} earlier messages left out]"}
            )
            break
        kept.append(message)
    return kept[::-1]


def loosen_refused_schema(actions: list[dict[str, Json]], refusal: Refused) -> bool:
    """Asks the server to ignore what it cannot use of a refused schema. False if that cannot help.

    The tool still validates what it is given, so only the early check of an edit is lost.
    """
    places = (_SCHEMA_PATH.match(issue.get("path") or "") for issue in refusal.document.get("issues") or ())
    if not (place := next(filter(None, places), None)):
        return False
    action, field = actions[int(place[1])], place[2]
    looser = loosened(action.get(field))
    if looser is None and (field == "answer_schema" or action.get(field) is None):
        return False
    action[field] = looser
    if looser is None and action.get("editable"):
        # Not in the preview, which the application may have made a diff or code.
        action["context"] = {**(action.get("context") or {}), "summary": UNCHECKED}
    how = "in part" if looser else "by the tool alone"
    log.warning("The schema of %s was refused, so it is checked %s: %s", action["kind"], how, refusal)
    return True
