from pathlib import Path

from approvals import limits
from hitl.settings import environment

DEBUG = False
SECRET_KEY = environment.secret_key()

_url = environment.base_url()
_secure = _url.scheme == "https"

HITL_BASE_URL = _url.geturl()
HITL_ALLOWED_TARGETS = environment.allowed_targets()
HITL_RATE_LIMIT = environment.count("HITL_RATE_LIMIT", 6000)
HITL_RETENTION_DAYS = environment.count("HITL_RETENTION_DAYS", 0)

INSTALLED_APPS = [
    "approvals",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
]
MIDDLEWARE = [
    "approvals.web.api.middleware.ApiMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "approvals.web.review.middleware.ReviewMiddleware",
]
ROOT_URLCONF = "hitl.urls"
ASGI_APPLICATION = "hitl.asgi.application"
TIME_ZONE = "UTC"
USE_I18N = False
FORMAT_MODULE_PATH = "hitl.settings.formats"

# In a wheel, templates/ and static/ lie inside the package; in a checkout, beside it.
_package = Path(__file__).resolve().parent.parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = f"{_url.path}/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True  # so there is no collectstatic step

FORCE_SCRIPT_NAME = _url.path or None
ALLOWED_HOSTS = [f"[{_url.hostname}]" if ":" in (_url.hostname or "") else _url.hostname]
ALLOWED_HOSTS += ["localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [f"{_url.scheme}://{_url.netloc}"]
SESSION_COOKIE_NAME = "hitl_session"
CSRF_COOKIE_NAME = "hitl_csrf"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{_url.path}/"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _secure
SECURE_HSTS_SECONDS = 365 * 86_400 if _secure else 0
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]  # HSTS for other hosts is not ours to promise

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "frame-ancestors": ["'none'"],
        "form-action": ["'self'"],
    }
}

DATA_UPLOAD_MAX_MEMORY_SIZE = limits.BODY_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
