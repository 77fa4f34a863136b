"""`hitl-client ask … && ./deploy.sh`"""

import argparse
import sys
from pathlib import Path

from hitl_client import _json
from hitl_client._commands import _requester, interrupt_on_termination, print_status, seconds
from hitl_client._errors import NotApproved, Rejected

EXIT_REJECTED = 1
EXIT_UNANSWERED = 3


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)

    from hitl_client._commands._external_steps import claim_for_external_step
    from hitl_client._records import Ask

    ask = Ask(
        options.kind,
        options.title,
        {"format": options.format, "body": options.title if options.preview is None else options.preview},
        payload=options.payload,
        editable=["preview.body"] if options.editable else None,
        attachments=options.attach,
        priority=options.priority,
        expires_in=options.expires_in,
        idempotency_key=options.idempotency_key,
        target_url=options.target_url,
        session=options.session,
        requested_by=options.requested_by,
    )
    interrupt_on_termination()
    try:
        decision = claim_for_external_step(
            ask,
            to="hitl-client ask",
            timeout=options.timeout,
            announce=lambda action: print_status(f"waiting for a decision at {action.inbox_url}"),
        )
    except NotApproved as error:
        print_status(error)
        return EXIT_REJECTED if isinstance(error, Rejected) else EXIT_UNANSWERED
    sys.stdout.buffer.write(decision.preview.encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hitl-client ask",
        description="Ask a person, wait, and print the approved preview.",
        epilog="Exit status: 0 approved, 1 rejected, 2 wrong usage, 3 not answered, 4 any other failure.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--kind", required=True, help="what policies match on, such as deploy")
    add("--title", required=True, help="one line for the queue")
    preview = parser.add_mutually_exclusive_group().add_argument
    preview("--preview", metavar="TEXT", help="what the reviewer reads (the title)")
    preview(
        "--preview-file", dest="preview", type=_text_of, metavar="FILE", help="the same; - is standard input"
    )
    add(
        "--format",
        choices=["plain", "markdown", "diff", "code"],
        default="plain",
        help="of the preview (plain)",
    )
    add("--editable", action="store_true", help="let the reviewer edit the preview; then use what is printed")
    add("--payload", type=_json_of, metavar="JSON", help="data for the reviewer and for policies")
    add("--attach", action="append", type=_file_at, metavar="FILE", help="a file to show; may be repeated")
    add("--priority", choices=["low", "normal", "high", "urgent"])
    add("--target-url", metavar="URL", help="a link for the reviewer, such as the CI job")
    add("--timeout", type=seconds, metavar="S", help="stop waiting after this long (never)")
    add("--expires-in", type=int, metavar="S", help="the ask is worthless after this long")
    add("--idempotency-key", metavar="KEY", help="a repeated command finds its earlier action")
    add("--session", metavar="ID", help="the job that this is part of, which a standing approval keeps to")
    _requester.add_flag(parser)
    return parser


def _text_of(name: str) -> str:
    try:
        return (sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()).decode()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise argparse.ArgumentTypeError(f"byte {error.start} of {name} is not UTF-8 text") from None


def _file_at(name: str) -> str:
    if not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"{name} is not a file")
    return name


def _json_of(text: str) -> _json.Json:
    try:
        return _json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"not JSON: {error}") from None
