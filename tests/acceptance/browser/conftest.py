from tests.integration.devices import push_service
