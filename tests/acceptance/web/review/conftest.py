from tests.integration.web.review.conftest import client_of
