from tests.integration.audit.conftest import do, record
