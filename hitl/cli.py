"""The `hitl` command. Only the chosen command's module is imported, so that `--help` is quick."""

import argparse
import gc
import os
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Any, NoReturn


class _OneLineParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _number(least: int, most: int) -> Any:
    def read(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"must be a number from {least} to {most}, not {text!r}")
        return int(text)

    return read


def _command(parent: Any, name: str, handler: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = parent.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    return parser


def _group(parent: Any, name: str, summary: str) -> Any:
    return parent.add_parser(name, help=summary).add_subparsers(required=True, metavar="COMMAND")


def _parser() -> argparse.ArgumentParser:
    parser = _OneLineParser(prog="hitl", description="A self-hosted approval gate for AI agents.")
    parser.add_argument("--version", action="version", version=f"hitl {version('hitl-approvals')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    serve = _command(commands, "serve", "serve:serve", "serve the pages, the API and the timed work")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=_number(0, 65535), default=8000)
    serve.add_argument(
        "--processes",
        type=_number(1, 256),
        default=1,
        help="more than one needs PostgreSQL, and Linux to share the load",
    )
    serve.add_argument("--no-worker", action="store_true", help="leave the timed work to `hitl worker`")

    _command(commands, "worker", "serve:work", "do the timed work alone (PostgreSQL)")

    demo = _command(commands, "demo", "demo:demo", "a throw-away server with sample agents")
    demo.add_argument("--port", type=_number(0, 65535), default=8000)

    users = _group(commands, "user", "add a person, or reset their passkeys")
    user = _command(users, "add", "people:add_user", "add a person")
    user.add_argument("name")
    user.add_argument("--admin", action="store_true")
    user.add_argument("--team", action="append", help="may be repeated; default: Reviewers")
    user.add_argument("--email", default="", metavar="ADDRESS")
    user.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
    reset = _command(users, "reset-passkeys", "people:reset_passkeys", "remove all of a person's passkeys")
    reset.add_argument("name", metavar="NAME")

    key = _command(_group(commands, "key", "add an API key"), "add", "people:add_key", "print a new API key")
    owner = key.add_mutually_exclusive_group(required=True)
    owner.add_argument("--agent", metavar="NAME", help="created if missing")
    owner.add_argument("--user", metavar="NAME")
    key.add_argument("--owner", metavar="USER", help="the person for whom the agent acts")
    key.add_argument("--read-only", action="store_true", help="a person's key that can change nothing")
    key.add_argument("--expires-in", metavar="DURATION", help="such as 90d; default: never")

    agent = _group(commands, "agent", "pause or resume an agent, or withdraw its work")
    for verb, summary in [("pause", "refuse its new work, and approve none"), ("resume", "end a pause")]:
        whom = _command(agent, verb, f"agents:{verb}", summary).add_mutually_exclusive_group(required=True)
        whom.add_argument("name", nargs="?", metavar="NAME")
        whom.add_argument("--all", action="store_true", help="every agent that there is now")
    withdraw = _command(agent, "withdraw", "agents:withdraw", "cancel all its work that has not begun")
    withdraw.add_argument("name", metavar="NAME")

    policy = _group(commands, "policy", "import, export, replay or resume policies")
    replace = _command(policy, "import", "policy:import_file", "replace all policies")
    replace.add_argument("file", help="TOML, or -")
    replace.add_argument("--dry-run", action="store_true", help="print the warnings and changes, and stop")
    _command(policy, "export", "policy:export", "print all policies as TOML")
    replay = _command(policy, "replay", "policy:replay", "judge past actions by a file, and change nothing")
    replay.add_argument("file", help="TOML, or -")
    replay.add_argument("--since", metavar="DURATION", help="how far back to go, such as 30d")
    replay.add_argument("--json", action="store_true", help="print the result as JSON")
    _command(policy, "resume", "policy:resume", "lift a suspension").add_argument("name", metavar="NAME")

    config = _group(commands, "config", "apply or export teams, people, agents, channels and policies")
    apply = _command(config, "apply", "config:apply_file", "make the configuration what a file says")
    apply.add_argument("file", help="TOML, or -")
    apply.add_argument("--dry-run", action="store_true", help="print the difference, and change nothing")
    _command(config, "export", "config:export", "print the configuration as TOML, with no secret")

    audit = _group(commands, "audit", "verify, export or erase the audit record")
    verify = _command(audit, "verify", "audit:verify", "check the record, and name what was altered")
    verify.add_argument("--seal", metavar="FILE", help="also check against a seal kept elsewhere")
    _command(audit, "seal", "audit:seal", "seal what is new, and print the latest seal to keep elsewhere")
    export = _command(audit, "export", "audit:export", "write the record to standard output")
    export.add_argument("--format", type=str.lower, choices=["jsonl", "csv"], default="jsonl")
    export.add_argument("--since", metavar="TIME", help="an ISO date or time; UTC unless it names a zone")
    export.add_argument("--until", metavar="TIME")
    export.add_argument("--type", help="such as action.approved, or action for all of those")
    export.add_argument("--actor", metavar="NAME")
    export.add_argument("--id", help="of one action or run")
    erase = _command(audit, "erase", "audit:erase", "erase the content of closed actions or runs")
    erase.add_argument("ids", nargs="+", metavar="ID")

    _command(commands, "backup", "backup:backup", "copy the database, while it serves").add_argument("file")
    restore = _command(commands, "restore", "backup:restore", "load a backup into an empty database")
    restore.add_argument("file")
    restore.add_argument("--source-stopped", action="store_true", help="nothing has run since the backup")
    restore.add_argument("--key-lost", action="store_true", help="go on without the backup's secret key")

    secret = _group(commands, "secret", "change the secret key")
    rotate = _command(secret, "rotate", "secret:rotate", "move from the key in HITL_SECRET_KEY_FALLBACKS")
    rotate.add_argument("--despite-faults", action="store_true", help="even if the record does not verify")
    reset = _command(secret, "reset", "secret:reset", "list what going on without a lost key costs")
    reset.add_argument("--lost", action="store_true", help="and go on without it")

    _command(commands, "manage", "manage:manage", "run any Django management command")
    return parser


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "hitl.settings"
    arguments = sys.argv[1:]
    options = _parser().parse_args(arguments[:1] if arguments[:1] == ["manage"] else arguments)
    options.rest = arguments[1:]
    module, function = options.handler.split(":")

    gc.set_threshold(20_000)  # at the default of 700, collecting takes a good part of start-up
    from hitl.commands import one_line_errors

    with one_line_errors():
        sys.exit(getattr(import_module(f"hitl.commands.{module}"), function)(options))
