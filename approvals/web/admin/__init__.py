"""The admin. Each module here registers its own pages on `site`."""

import pkgutil
from importlib import import_module

from approvals.web.admin import django_internals
from approvals.web.admin.site import site

django_internals.patch()
for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["site"]
