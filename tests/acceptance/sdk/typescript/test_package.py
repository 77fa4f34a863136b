"""What `npm pack` makes, in an empty project, with the README's examples as they are written."""

import json
import re
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version

import pytest

from tests.acceptance.sdk.support import pending, reaches
from tests.acceptance.sdk.typescript.node import NODE, PACKAGE, require_node, run
from tests.harness.processes import Process
from tests.harness.waits import free_port

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]

MANIFEST = json.loads((PACKAGE / "package.json").read_text())
EXAMPLES = re.findall(r"^```ts\n// (\S+)\n(.*?)^```", (PACKAGE / "README.md").read_text(), re.S | re.M)

# What a serverless platform does around a function.
HOST = """
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { POST } from "./webhook.ts";

createServer(async (incoming, outgoing) => {
  const init = { method: "POST", headers: incoming.headers, body: await buffer(incoming) };
  const whole = !JSON.parse(init.body).short && incoming.url === "/small";
  outgoing.writeHead(whole ? 413 : (await POST(new Request("http://127.0.0.1/", init))).status).end();
}).listen(process.env.PORT, "127.0.0.1", () => console.log("listening"));
"""
A_TURN = """
import { scripted } from "%s";
const model = scripted([[["c1", "pay", { to: "ann", amount: 5 }]]]);
globalThis.AI_SDK_DEFAULT_PROVIDER = { specificationVersion: "v4", languageModel: () => model };
const { payments } = await import("./agent.ts");
await (process.env.PROMPT ? payments.generate({ prompt: process.env.PROMPT }) : payments.resumeReady());
"""


def install(project):
    run("npm", "pack", "--pack-destination", project)
    [packed] = project.glob("*.tgz")
    assert packed.name == f"hitl-approvals-client-{version('hitl-approvals-client')}.tgz"
    with tarfile.open(packed) as archive:
        assert {name.split("/")[1] for name in archive.getnames()} == {"README.md", "dist", "package.json"}
    (project / "package.json").write_text('{"type": "module"}')
    zod = f"zod@{MANIFEST['devDependencies']['zod']}"
    run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", packed, zod, cwd=project)
    for name, code in EXAMPLES:
        (project / name).write_text(code)


def test_the_packed_client_runs_the_readme_s_examples(reviewer, tmp_path):
    require_node()
    install(tmp_path)
    assert not any((tmp_path / "node_modules" / name).exists() for name in MANIFEST["peerDependencies"])

    def node(*words, **env):
        return run(*NODE, *words, cwd=tmp_path, **env)

    def script(code, **env):
        return node("--input-type=module", "--eval", code, **env)

    def approve(amount):
        return reviewer.approve(pending(reviewer), edited={"payload.amount": amount})

    def refunded(amount, meanwhile=lambda: None, **env):
        node("park.ts", **env)
        parked = {"id": approve(amount)["run_id"]}
        meanwhile()
        return reaches(reviewer.run, parked, "completed")["result_payload"]

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(node, "ask.ts")
        approve(1)
        assert "{ refunded: 1 }" in asking.result()

    with closing(Process("worker.ts", ready="", program=NODE, cwd=tmp_path).start(wait=False)) as worker:
        assert refunded(2) == "Ticket 7: refunded 2"
        assert (worker.stop(), worker.output) == (0, "Refunding 2 for order 1042\n")

    assert refunded(3, lambda: script('await (await import("./cron.ts")).GET()')) == "Ticket 7: refunded 3"

    port = str(free_port())
    host = Process(
        "--input-type=module",
        "--eval",
        HOST,
        ready="listening",
        program=NODE,
        cwd=tmp_path,
        env={"PORT": port},
    )
    with closing(host.start()):
        assert refunded(4, WEBHOOK_URL=f"http://127.0.0.1:{port}/") == "Ticket 7: refunded 4"
        assert refunded(5, WEBHOOK_URL=f"http://127.0.0.1:{port}/small") == "Ticket 7: refunded 5"

    for name in [*MANIFEST["peerDependencies"], "@types"]:
        (tmp_path / "node_modules" / name).symlink_to(PACKAGE / "node_modules" / name)
    options = json.loads((PACKAGE / "tsconfig.json").read_text())["compilerOptions"]
    (tmp_path / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    with ThreadPoolExecutor() as pool:
        type_check = pool.submit(run, PACKAGE / "node_modules/.bin/tsc", cwd=tmp_path)
        turn = A_TURN % (PACKAGE / "test/ai/scripted.ts").as_uri()
        script(turn, PROMPT="Pay Ann.")
        approve(6)
        assert "Paid 6 to ann." in script(f'import "hitl-approvals-client/receipts"; {turn}')
        type_check.result()
