import os
import tempfile
import threading
from argparse import Namespace
from pathlib import Path

from approvals.config import policy_file
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.policies import DEFAULT_TEAM
from hitl.commands.serve import serve_on
from hitl.demo import agents, routine
from hitl.demo.running import AgentLoop
from hitl.server import sockets


def demo(options: Namespace) -> None:
    with (
        sockets.bind("127.0.0.1", options.port) as listener,
        tempfile.TemporaryDirectory(prefix="hitl-demo-") as folder,
    ):
        url = sockets.address_of(listener, "127.0.0.1")
        # Whatever points at a real deployment must not reach the demo.
        for name in [name for name in os.environ if name.startswith("HITL_") or name == "DATABASE_URL"]:
            del os.environ[name]
        os.environ.update(HITL_DATA_DIR=f"{folder}/data", HITL_BASE_URL=url, HITL_DEMO="1")
        serve_on(listener, with_worker=True, on_ready=lambda: _populate(url, Path(folder)))


def _populate(url: str, workspace: Path) -> None:
    from approvals.config import people, policies
    from approvals.web.accounts import demo_link
    from hitl.demo import history

    user = people.add_user("demo", actor=COMMAND_LINE, teams=[DEFAULT_TEAM], is_admin=True)
    policies.replace_all(policy_file.read(agents.POLICIES + routine.POLICIES), actor=COMMAND_LINE)
    samples = [*agents.AGENTS, *routine.AGENTS]
    rows = [people.ensure_agent(agent.name, actor=COMMAND_LINE) for agent in samples]
    history.make(workspace)
    print(f"Sign in to the demo: {demo_link.link_for(user)}")
    print(f"The agents act in {workspace}. All of it is deleted when you press Ctrl+C.\n", flush=True)
    for agent, row in zip(samples, rows, strict=True):
        _, key = people.issue_key(row, actor=COMMAND_LINE)
        loop = AgentLoop(agent, url=url, key=key, workspace=workspace)
        threading.Thread(target=loop.run, name=agent.name, daemon=True).start()
