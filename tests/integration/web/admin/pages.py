"""Reading the admin's pages and sending their forms as a browser would, without starting one."""

from html.parser import HTMLParser

from django.test import Client

from approvals.models import Event


class Page(HTMLParser):
    """`text` is what the main part reads as; `fields` is what its forms would send untouched."""

    def __init__(self, response):
        super().__init__()
        self.status, self.html = response.status_code, response.content.decode()
        self.fields, self.links, self._words = {}, {}, []
        self._open = self._select = self._href = self.despite = None
        self.feed(self.html[self.html.find("<main") : self.html.rfind("</main>")])
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = given.get("name")
        if tag not in {"span", "bdi", "code", "a", "strong", "mark", "ins", "del"}:
            self._words.append(" ")
        if tag == "a":
            self._href = given.get("href")
        elif name == "despite":
            self.despite = given["value"]
        elif tag == "input" and name and given.get("type") == "checkbox":
            if "checked" in given:
                self.fields.setdefault(name, []).append(given.get("value", "on"))
        elif tag == "input" and name and given.get("type") != "submit":
            self.fields[name] = given.get("value") or ""
        elif tag == "textarea":
            self._open, self.fields[name] = name, ""
        elif tag == "select":
            self._select = None if "multiple" in given else name
        elif tag == "option" and self._select and ("selected" in given or self._select not in self.fields):
            self.fields[self._select] = given["value"]

    def handle_endtag(self, tag):
        self._open = self._href = None
        if tag == "select":
            self._select = None

    def handle_data(self, data):
        if self._open:
            self.fields[self._open] += data.removeprefix("\n")
        elif not self._select:
            self._words.append(data)
        if self._href:
            self.links[data.strip()] = self._href


class Visitor:
    def __init__(self, person):
        self.client = Client()
        self.client.force_login(person.user, backend="django.contrib.auth.backends.ModelBackend")

    def open(self, path, **query):
        page = Page(self.client.get(path, query or None, follow=True))
        assert page.status == 200, page.status
        return page

    def send(self, path, **typed):
        """Opens a form, changes the given fields (None unticks one), and sends it."""
        return self.go_on(path, self.open(path), **typed)

    def send_anyway(self, path, **typed):
        """Ticks the box under the warning that the form must give first."""
        warned = self.send(path, **typed)
        assert warned.despite, warned.text
        return self.go_on(path, warned, despite=warned.despite, **typed)

    def go_on(self, path, page, **typed):
        """Sends the form of a page that is open already."""
        fields = page.fields | {name.replace("__", "-"): value for name, value in typed.items()}
        sent = {name: value for name, value in fields.items() if value is not None}
        return Page(self.client.post(path, sent, follow=True))


def last_event():
    return Event.objects.latest("id")
