import html

from django.test import Client

from approvals.models import Event
from tests.harness.cast import PASSWORD


def sign_in(name, password=PASSWORD, *, client=None, **meta):
    return (client or Client()).post("/login/", {"username": name, "password": password}, **meta)


def signed_in_as(client):
    user = client.get("/login/").wsgi_request.user
    return user.username if user.is_authenticated else None


def words(response):
    return html.unescape(response.text)


def recorded(prefix="user."):
    events = Event.objects.filter(type__startswith=prefix).exclude(type="user.created").order_by("position")
    return [(event.type, event.facts["name"]) for event in events]
