from tests.integration.delivery.conftest import mailbox, receiver
