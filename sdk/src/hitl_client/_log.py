"""The package's one logger. Applications configure it by its name."""

import logging

log = logging.getLogger("hitl_client")
