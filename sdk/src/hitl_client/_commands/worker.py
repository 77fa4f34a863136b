"""`hitl-client worker module:attr`"""

import argparse

from hitl_client._commands import seconds


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="hitl-client worker",
        description="Resume runs as they become ready. SIGTERM stops it once the runs in hand are done.",
    )
    parser.add_argument(
        "targets",
        nargs="+",
        metavar="MODULE:ATTR",
        help="a workflow, a list of them, or an @asynccontextmanager function that yields either",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--once", action="store_true", help="end when none is ready; exit 1 if any went wrong")
    mode.add_argument(
        "--dry-run", action="store_true", help="only try to load what waits; exit 1 if any fails"
    )
    parser.add_argument("--concurrency", type=int, default=1, metavar="N", help="runs at a time (1)")
    parser.add_argument(
        "--interval",
        type=seconds,
        default=1,
        metavar="S",
        help="seconds to pause after a lost race or an error (1)",
    )
    options = parser.parse_args(argv)

    from hitl_client._commands._run_worker import run

    return run(options)
