"""`hitl-client worker module:attr`"""

import argparse
import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import hitl_client
from hitl_client._commands import seconds
from hitl_client._errors import ConfigurationError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="hitl-client worker",
        description="Resume runs as they become ready. SIGTERM stops it once the runs in hand are done.",
    )
    parser.add_argument("targets", nargs="+", metavar="MODULE:ATTR", help="a workflow, or a list of them")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--once", action="store_true", help="end when none is ready; exit 1 if any went wrong")
    mode.add_argument(
        "--dry-run", action="store_true", help="only try to load what waits; exit 1 if any fails"
    )
    parser.add_argument("--concurrency", type=int, default=1, metavar="N", help="runs at a time (1)")
    parser.add_argument("--interval", type=seconds, default=1, metavar="S", help="seconds between looks (1)")
    options = parser.parse_args(argv)

    sys.path.insert(0, str(Path.cwd()))
    workflows = [workflow for target in options.targets for workflow in _find(target)]
    if options.dry_run:
        return _dry_run(workflows)

    log = logging.getLogger("hitl_client")
    if not log.hasHandlers():
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        log.setLevel(logging.INFO)
    log.info("Working on %s.", ", ".join(f"{one.name} (version {one.version})" for one in workflows))
    outcomes = hitl_client.work(
        *workflows, once=options.once, concurrency=options.concurrency, interval=options.interval
    )
    return 1 if options.once and outcomes.keys() - {"completed", "parked"} else 0


def _find(target: str) -> "list[hitl_client.Workflow]":
    module_name, _, attribute = target.partition(":")
    if not attribute or not all(part.isidentifier() for part in module_name.split(".")):
        raise ConfigurationError(f"{target!r} is not MODULE:ATTR, such as billing.agent:refunds.")
    try:
        found = getattr(import_module(module_name), attribute, None)
    except ModuleNotFoundError as error:
        raise ConfigurationError(f"Cannot import {module_name}: {error}.") from None
    workflows: list[Any] = list(found) if isinstance(found, (list, tuple)) else [found]
    if not workflows or not all(isinstance(one, hitl_client.Workflow) for one in workflows):
        raise ConfigurationError(f"{module_name} has no workflow named {attribute}.")
    return workflows


def _dry_run(workflows: "list[hitl_client.Workflow]") -> int:
    stranded = 0
    for workflow in workflows:
        checked = workflow.dry_run()
        errors = [error for _, error in checked if error]
        for error in errors:
            print(error)
        loadable = len(checked) - len(errors)
        print(
            f"{workflow.name} version {workflow.version} can load {loadable} of {len(checked)} waiting runs."
        )
        stranded += len(errors)
    return 1 if stranded else 0
