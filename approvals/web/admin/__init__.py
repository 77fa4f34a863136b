"""The admin. Each module here registers its own pages on `site`."""

import pkgutil
from importlib import import_module

from django.contrib.admin.options import BaseModelAdmin
from django.forms import BaseModelForm

from approvals.web.admin.site import site

# Lets the modules say `ModelAdmin[Policy]`, which Django's stubs ask for and Django itself does not allow.
for _generic in (BaseModelAdmin, BaseModelForm):
    _generic.__class_getitem__ = classmethod(lambda cls, _: cls)  # type: ignore[union-attr]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["site"]
