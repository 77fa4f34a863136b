import sys

from django.core.exceptions import ImproperlyConfigured

from hitl.settings import environment

HITL_METRICS_TOKEN = environment.text("HITL_METRICS_TOKEN")

_format = environment.text("HITL_LOG_FORMAT", "text" if sys.stderr and sys.stderr.isatty() else "json")
if _format.lower() not in {"json", "text"}:
    raise ImproperlyConfigured(f"HITL_LOG_FORMAT must be json or text, not {_format!r}.")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "lines": {
            "()": "approvals.operations.logs.LineFormatter",
            "as_json": _format.lower() == "json",
            "unfiltered": bool(environment.count("HITL_LOG_UNFILTERED", 0)),
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "axes": {"level": "ERROR"},  # failed sign-ins are in the audit record
        "hitl.access": {"level": "INFO" if environment.count("HITL_ACCESS_LOG", 0) else "WARNING"},
    },
}
