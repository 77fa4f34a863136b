"""A page's form, submitted as a browser would."""

import re
from html.parser import HTMLParser

HTMX = {"HX-Request": "true"}


class Form(HTMLParser):
    """The fields of the response form. `form["amount"] = "100"` types into the field with that label."""

    def __init__(self, client, subject):
        super().__init__()
        self.client, self.url = client, f"/{subject.page_path}"
        self.values, self.names, self.options, self.selects = {}, {}, {}, {}
        self._open = []
        self.html = client.get(self.url, headers=HTMX).text
        # What a browser's parser does to its input.
        self.feed(re.sub(r"\r\n?", "\n", self.html).replace("\0", "\ufffd"))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("template", "label", "textarea", "select", "option"):
            self._open.append((tag, given, []))
        if self._is_in_template():
            return
        if tag == "input" and "name" in given:
            values = self.values.setdefault(given["name"], [])
            if given["type"] not in ("checkbox", "radio") or "checked" in given:
                values.append(re.sub("[\r\n]", "", given["value"]))
            if self._open:
                self._open[-1][1]["box"] = (given["name"], given["value"])

    def handle_data(self, data):
        if self._open:
            self._open[-1][2].append(data)

    def handle_endtag(self, tag):
        if not self._open or self._open[-1][0] != tag:
            return
        _, given, parts = self._open.pop()
        text = "".join(parts)
        if self._is_in_template():
            return
        if tag == "label" and "for" in given:
            self.names.setdefault(text, given["for"])
        elif tag == "label":
            self.options.setdefault(text, given.get("box"))
        elif tag == "textarea":
            self.values[given["name"]] = [text.removeprefix("\n").replace("\n", "\r\n")]
        elif tag == "option":
            name = self._open[-1][1]["name"]
            select = self._open[-1][1]
            self.selects.setdefault(select.get("aria-label", name), {})[text] = (name, given["value"])
            if "selected" in given or name not in self.values:
                self.values[name] = [given["value"]]

    def _is_in_template(self):
        return any(tag == "template" for tag, *_ in self._open)

    def __getitem__(self, label):
        return self.values[self.names[label]][-1]

    def __setitem__(self, label, text):
        self.values[self.names[label]] = [text]

    def choose(self, label, *, also=False):
        name, value = self.options[label]
        self.values[name] = [*self.values[name], value] if also else [value]

    def select(self, label, option):
        name, value = self.selects[self.names.get(label, label)][option]
        self.values[name] = [value]

    def check(self, **more):
        return self.client.post(f"{self.url}check/", self.values | more, headers=HTMX)

    def press(self, intent, **more):
        return self.client.post(f"{self.url}respond/", self.values | {"intent": intent} | more, headers=HTMX)

    def error_at(self, response, label):
        found = re.search(f'#error-{self.names[label]}">(.*?)</div>', response.text)
        return found and text_of(found[1])


def text_of(html):
    parts = []
    reader = HTMLParser()
    reader.handle_data = parts.append
    reader.feed(html)
    return " ".join("".join(parts).split())
