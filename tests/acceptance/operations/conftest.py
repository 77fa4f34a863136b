from tests.integration.operations.backup.conftest import clock, do, every_state, file
