import yaml

from tests import ROOT


def test_compose_lets_dot_env_set_every_variable():
    """`environment` beats every `env_file`, and a later file beats an earlier one."""
    service = yaml.safe_load((ROOT / "docs/deploy/compose.yaml").read_text())["services"]["hitl"]
    assert service["env_file"] == ["compose.env", ".env"]
    assert all(value.startswith(f"${{{name}:") for name, value in service["environment"].items())
