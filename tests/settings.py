"""The real settings, on a database of this process's own that the servers it starts will share."""

import atexit
import gc
import os
import shutil
import tempfile

gc.set_threshold(100_000)  # the frameworks under test make a large heap, which is slow to walk

for _name in [name for name in os.environ if name.startswith("HITL_") and name != "HITL_TEST_POSTGRES"]:
    del os.environ[_name]
os.environ.pop("DATABASE_URL", None)

os.environ["HITL_DATA_DIR"] = tempfile.mkdtemp(prefix="hitl-tests-")
atexit.register(shutil.rmtree, os.environ["HITL_DATA_DIR"], ignore_errors=True)
if _cluster := os.environ.get("HITL_TEST_POSTGRES"):
    os.environ["DATABASE_URL"] = f"{_cluster}/tests_{os.getpid()}"

os.environ |= {
    "HITL_SECRET_KEY": "a secret key that is for the tests alone, and is long enough to pass",
    "HITL_ALLOWED_TARGETS": "127.0.0.1",
    "HITL_RATE_LIMIT": "0",
    "HITL_LOG_UNFILTERED": "1",  # so that a failing test shows the exception's message
    "DJANGO_ALLOW_ASYNC_UNSAFE": "1",  # Playwright runs an event loop on the tests' thread
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_DISABLE_PLUGINS": "__all__",  # or each process looks for them through every installed package
}

from hitl.settings import *  # noqa: E402, F403

# The rest applies to this process alone, not to the servers that it starts.
WHITENOISE_AUTOREFRESH = True  # or each test client scans every static file
if not _cluster:
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"  # noqa: F405
