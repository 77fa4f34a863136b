"""The documented nginx configuration and settings, with only their addresses and paths replaced."""

import os
import shutil
import socket
import subprocess
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect

from approvals import limits
from approvals.web.accounts import invitations
from hitl_client.receipts import Verifier
from tests import ROOT
from tests.acceptance.packaging.main_job import approve_live
from tests.harness.api import Api
from tests.harness.cast import PASSWORD
from tests.harness.waits import eventually, free_port

pytestmark = pytest.mark.one_database

DEPLOY = ROOT / "docs/deploy"
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")

# What Debian's /etc/nginx/nginx.conf provides.
FRAME = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    include hitl.conf;
}
"""


def replaced(name, replacements):
    text = (DEPLOY / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def proxy(start_server, tmp_path):
    if not NGINX:
        pytest.skip("nginx is not installed")
    port, plain_port = free_port(), free_port()
    origin = f"https://127.0.0.1:{port}"
    env = replaced("hitl.env", {"https://example.com": origin, "/var/lib/hitl": os.environ["HITL_DATA_DIR"]})
    server = start_server(env=dict(line.split("=") for line in env.splitlines() if line.startswith("HITL_")))

    site = {
        "127.0.0.1:8000": f"127.0.0.1:{server.port}",
        "listen 80;": f"listen 127.0.0.1:{plain_port};",
        "listen 443 ": f"listen 127.0.0.1:{port} ",
        "https://example.com": origin,
        "/etc/ssl/hitl": str(tmp_path),
        "/var/log/nginx": str(tmp_path),
    }
    (tmp_path / "hitl.conf").write_text(replaced("nginx.conf", site))
    (tmp_path / "nginx.conf").write_text(FRAME)
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = ["-keyout", "privkey.pem", "-out", "fullchain.pem"]
    subprocess.run([*certify.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", tmp_path / "nginx.conf"]) as nginx:
        try:
            eventually(lambda: is_listening(port))
            log = tmp_path / "hitl.log"
            yield SimpleNamespace(url=f"{origin}/review", plain=f"http://127.0.0.1:{plain_port}", log=log)
        finally:
            nginx.terminate()
    assert "Traceback" not in server.output, server.output


def test_everything_works_behind_nginx_with_tls_at_a_sub_path(proxy, cast, visit):
    page = visit(proxy, None, f"{proxy.plain}/review", ignore_https_errors=True)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.get_by_label("Username").fill(cast.reviewer.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{proxy.url}/")
    assert {
        (cookie["path"], cookie["secure"]) for cookie in page.context.cookies() if cookie["httpOnly"]
    } == {("/review/", True)}

    with Api(proxy.url, cast.agent.key) as agent:
        action = approve_live(page, agent)
    page.goto(action["inbox_url"])
    expect(page.get_by_role("heading", name=action["title"])).to_be_visible()
    links = page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")

    page.context.clear_cookies()
    page.goto(f"{proxy.url}/admin/")
    page.get_by_label("Username").fill(cast.admin.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{proxy.url}/admin/")
    links += page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    page.goto(f"{proxy.url}/v1/docs")
    expect(page.get_by_text("/v1/actions/bulk-decision").first).to_be_visible()

    assert page.errors == []
    assert [url for url in links + requested if not url.startswith((f"{proxy.url}/", "data:"))] == []


def test_nginx_passes_on_the_limits_the_receipts_keys_and_the_request_id_and_logs_no_link(proxy, cast):
    token = invitations.link_for(cast.reviewer.user).partition("token=")[2]
    with Api(proxy.url, cast.agent.key) as agent:
        assert agent.park_run(checkpoint="x" * 3 * limits.MIB)["status"] == "parked"
        assert agent.post("/actions", content=b" " * (limits.BODY_BYTES + 1)).json()["error"] == "too_large"
        file = agent.upload(bytes(limits.BODY_BYTES))
        assert len(agent.get(f"/files/{file['id']}").content) == limits.BODY_BYTES
        action = cast.reviewer.approve(cast.agent.park())
        agent.ok(f"/actions/{action.id}/claim")
        receipt = agent.read(f"/actions/{action.id}/receipt")["receipt"]
    keys = httpx2.get(f"{proxy.url}/.well-known/jwks.json", verify=False, trust_env=False).json()
    assert Verifier(proxy.url, keys=keys).verify(receipt, kind=action.kind).jti == str(action.id)
    page = httpx2.get(f"{proxy.url}/password/set/?token={token}", verify=False, trust_env=False)

    assert page.status_code == 200
    eventually(lambda: page.headers["X-Request-ID"] in proxy.log.read_text())
    assert token not in proxy.log.read_text()


def test_nginx_limits_a_flood_of_passwords_and_nothing_else(proxy, cast, tmp_path):
    with httpx2.Client(base_url=proxy.url, verify=False, trust_env=False) as client:
        paths = ["/login/", "/admin/login/", "/%6cogin/", "/password/", "/password/set/?token=s3cret"]
        statuses = [client.post(path, data={"password": "wrong"}).status_code for path in paths * 10]
        assert 429 not in statuses[:20]
        assert {path for path, status in zip(paths * 10, statuses, strict=True) if status == 429} == set(
            paths
        )
        assert client.get("/login/").status_code == 200
    with Api(proxy.url, cast.agent.key) as agent:
        assert [agent.park()["status"] for _ in range(3)] == ["pending"] * 3
    assert "s3cret" not in (tmp_path / "error.log").read_text()
