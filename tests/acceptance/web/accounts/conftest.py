from tests.integration.web.accounts.conftest import dana
