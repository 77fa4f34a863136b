from importlib.metadata import version

from tests.harness.processes import hitl


def test_version_prints_the_installed_release_without_loading_django():
    done = hitl("--version", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout == f"hitl {version('hitl-approvals')}\n"
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert ("argparse" in imported, "django" in imported) == (True, False)
