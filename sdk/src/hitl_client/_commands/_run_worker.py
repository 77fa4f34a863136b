"""What `hitl-client worker` does once its flags are read."""

import argparse
import asyncio
import inspect
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from hitl_client._errors import ConfigurationError
from hitl_client._log import log
from hitl_client._worker import awork, with_signals
from hitl_client._workflow import Workflow


def run(options: argparse.Namespace) -> int:
    sys.path.insert(0, str(Path.cwd()))
    # Outside the event loop, since a module may run one of its own as it is imported.
    found = {target: _find(target) for target in options.targets}
    if options.dry_run:
        return asyncio.run(_dry_run(found))
    return with_signals(lambda stop: _work(found, options, stop), options.concurrency)


def _find(target: str) -> Any:
    module_name, _, attribute = target.partition(":")
    if not attribute or not all(part.isidentifier() for part in module_name.split(".")):
        raise ConfigurationError(f"{target!r} is not MODULE:ATTR, such as billing.agent:refunds.")
    try:
        return getattr(import_module(module_name), attribute, None)
    except ModuleNotFoundError as error:
        raise ConfigurationError(f"Cannot import {module_name}: {error}.") from None


@asynccontextmanager
async def _opened(found: dict[str, Any]) -> AsyncIterator[list[Workflow]]:
    """Some workflows can be built only in a running loop, such as a graph with an async checkpointer."""
    workflows = []
    async with AsyncExitStack() as stack:
        for target, value in found.items():
            if inspect.isasyncgenfunction(getattr(value, "__wrapped__", None)):
                value = await stack.enter_async_context(value())
            listed = list(value) if isinstance(value, (list, tuple)) else [value]
            if not listed or not all(isinstance(one, Workflow) for one in listed):
                module_name, _, attribute = target.partition(":")
                raise ConfigurationError(f"{module_name} has no workflow named {attribute}.")
            workflows += listed
        yield workflows


async def _work(found: dict[str, Any], options: argparse.Namespace, stop: asyncio.Event) -> int:
    async with _opened(found) as workflows:
        if not log.hasHandlers():
            logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
            log.setLevel(logging.INFO)
        log.info("Working on %s.", ", ".join(f"{one.name} (version {one.version})" for one in workflows))
        outcomes = await awork(
            *workflows,
            once=options.once,
            concurrency=options.concurrency,
            interval=options.interval,
            stop=stop,
        )
    return 1 if options.once and outcomes.keys() - {"completed", "parked", "told"} else 0


async def _dry_run(found: dict[str, Any]) -> int:
    unloadable = 0
    async with _opened(found) as workflows:
        for workflow in workflows:
            checked = await workflow.adry_run()
            errors = [error for _, error in checked if error]
            for error in errors:
                print(error)
            loadable = f"{len(checked) - len(errors)} of {len(checked)}"
            print(f"{workflow.name} version {workflow.version} can load {loadable} waiting runs.")
            unloadable += len(errors)
    return 1 if unloadable else 0
