"""Real PgBouncer, in transaction mode, in front of one database."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.harness.waits import eventually, free_port

PROGRAM = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', '')}:/usr/sbin")

# Few sessions, taken in turn, so that a client that counts on keeping one is found out.
_SETTINGS = """
[databases]
* = host=127.0.0.1 port={target.port} user={target.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""


@contextmanager
def pgbouncer(database_url):
    """Yields the database's URL by way of the pooler."""
    target, port = urlsplit(database_url), free_port()

    def is_listening():
        assert process.poll() is None, "PgBouncer did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory(prefix="hitl-pgbouncer-") as folder:
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(_SETTINGS.format(target=target, port=port))
        Path(folder).chmod(0o755)
        user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
        with subprocess.Popen([PROGRAM, "--quiet", settings], user=user, cwd=folder) as process:
            try:
                eventually(is_listening)
                yield f"postgres://{target.username}@127.0.0.1:{port}{target.path}"
            finally:
                process.kill()
