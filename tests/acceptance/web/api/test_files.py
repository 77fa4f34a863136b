import gzip
import hashlib
import socket
from random import Random

import pytest

from approvals import limits


def test_the_body_is_taken_as_it_is_whatever_the_headers_say(agent, reviewer):
    bodies = [b"", b"{}", b"a=1&b=%zz", gzip.compress(bytes(10**6)), Random(1).randbytes(limits.BODY_BYTES)]
    for body, encoding in zip(bodies, ["identity", "br", "gzip", "gzip", "gzip"], strict=True):
        headers = {"Content-Type": "multipart/form-data; boundary=x", "Content-Encoding": encoding}
        response = agent.post("/files?name=caf%C3%A9/a.pdf", content=iter([body]), headers=headers)
        file = response.json()
        assert (response.status_code, file["name"], file["size"]) == (201, "café/a.pdf", len(body))
        assert file["sha256"] == hashlib.sha256(body).hexdigest()
        assert agent.park(attachments=[file["id"]])["attachments"] == [file]
        download = reviewer.get(f"/files/{file['id']}")
        assert download.content == body
        assert download.headers["Content-Disposition"] == "attachment; filename*=utf-8''caf%C3%A9_a.pdf"


@pytest.mark.one_database
def test_a_bad_name_is_refused_with_its_cause(agent):
    causes = {"": "is required", "%20": "empty", "a%0D%0Ab": "one line", "a%00": "one line", "a" * 256: "255"}
    for name, cause in causes.items():
        response = agent.post(f"/files?name={name}", content=b"a")
        assert (response.status_code, response.json()["issues"][0]["path"]) == (400, "name")
        assert cause in response.json()["message"]


@pytest.mark.one_database
@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_file_past_the_limit_is_refused_before_it_has_all_been_sent(server, cast, is_chunked):
    size = limits.BODY_BYTES + 1
    framing = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s" % (2 * size, bytes(size))
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as line:
        line.sendall(f"POST /v1/files?name=a HTTP/1.1\r\nAuthorization: Bearer {cast.agent.key}\r\n".encode())
        line.sendall(framing if is_chunked else b"Content-Length: %d\r\n\r\n" % size)
        answer = line.recv(4096)
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"20 MiB" in answer
