"""The admin's only uses of Django's private names. Check them when Django's minor version is raised."""

from collections.abc import Mapping
from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.admin.options import BaseModelAdmin
from django.contrib.auth.models import Group, User
from django.db.models import Model
from django.forms import BaseModelForm


def patch() -> None:
    # Allows `ModelAdmin[Policy]`, which Django's stubs require and Django itself does not support.
    for generic in (BaseModelAdmin, BaseModelForm):
        generic.__class_getitem__ = classmethod(lambda cls, _: cls)  # type: ignore[union-attr]
    # Proxy models could carry these names too, but would send their signals under another class.
    User._meta.verbose_name, User._meta.verbose_name_plural = "person", "people"
    Group._meta.verbose_name, Group._meta.verbose_name_plural = "team", "teams"


def model_admins(site: AdminSite) -> Mapping[type[Model], Any]:
    """In the order of registration, which the public `get_app_list` does not keep."""
    return site._registry
