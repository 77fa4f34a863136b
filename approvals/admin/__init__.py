"""The admin. Each module here registers its own pages on `site`."""

import pkgutil
from importlib import import_module

from approvals.admin.site import site

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["site"]
