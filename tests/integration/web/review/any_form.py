"""Any schema and value, a reviewer who does anything to its form, and a reading of what that form then shows.

The reading goes by what a person sees: labels, text, ticks and the notes under blank fields. It shares no
code with the server's, and serves both a page in a browser and a stand-in for one.
"""

import re
from html.parser import HTMLParser

from hypothesis import strategies as st

from approvals.formats import exact_json, schemas
from approvals.models import Action

LEFT_OUT, REFUSED = object(), object()
BLANKS = {"left out": LEFT_OUT, "null": None, "empty text": "", "empty list": []}
SIZES = ["S", "1", 1, "null"]
TAGS = ["x", "y", "z"]
LEAVES = [
    ({"type": "string"}, ["", "Ann", " 7 ", "null", "two\nlines"]),
    ({"type": "string", "format": "email"}, ["ann@example.com"]),
    ({"type": "string", "format": "date"}, ["2027-02-28"]),
    ({"type": "number"}, [0, 12, 1.5]),
    ({"type": "boolean"}, [True, False]),
    ({"enum": SIZES}, SIZES),
    ({"type": "array", "items": {"enum": TAGS}}, [[], ["z", "x"]]),
    ({"type": ["string", "number"]}, ["a", 2]),
]
TYPED = {
    "date": ["", "2030-01-31", "2030-01-31", "0027-04-30", "unreadable"],
    "code": ["", "", "0", "2.50", "7", "1,5"],
    "text": ["", "", "bo@example.com", "bo@example.com", " ", "null"],
}


@st.composite
def shapes(draw, depth=0, *, is_object=False):
    """A schema, and the values that fit it."""
    kind = (
        "object"
        if is_object
        else draw(st.sampled_from(["leaf", "object", "list"] if depth < 2 else ["leaf"]))
    )
    if kind == "leaf":
        schema, samples = draw(st.sampled_from(LEAVES))
        values = st.sampled_from(samples)
    elif kind == "list":
        item, items = draw(shapes(depth + 1))
        schema, values = {"type": "array", "items": item}, st.lists(items, max_size=3)
    else:
        members = {
            key: draw(shapes(depth + 1)) for key in "abcd"[: draw(st.integers(2, 4 if not depth else 2))]
        }
        required = [key for key in members if draw(st.booleans())]
        properties = {key: member for key, (member, _) in members.items()}
        schema = {"type": "object", "properties": properties, "required": required}
        values = st.fixed_dictionaries(
            {key: members[key][1] for key in required},
            optional={key: one for key, (_, one) in members.items() if key not in required},
        )
    if not is_object and draw(st.booleans()):
        spellings = [{"anyOf": [schema, {"type": "null"}]}]
        if isinstance(schema.get("type"), str):
            spellings += [schema | {"type": [schema["type"], "null"]}, schema | {"nullable": True}]
        schema, values = draw(st.sampled_from(spellings)), values | st.none()
    if draw(st.integers(0, 2)) == 2:
        schema = schema | {"default": draw(values)}
    return schema, values


@st.composite
def asks(draw):
    if draw(st.booleans()):
        schema, _ = draw(shapes(is_object=draw(st.booleans())))
        return {"answer_schema": schema, "payload": None, "editable": None}
    schema, values = draw(shapes(is_object=True))
    payload = draw(values)
    some = [f"payload.{key}" for key in payload if draw(st.booleans())]
    editable = some if some and draw(st.booleans()) else ["payload"]
    return {"payload_schema": schema, "payload": payload, "editable": editable}


class Node:
    """An element. `now` is what a field holds, or whether a box is ticked."""

    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, attributes, []
        self.name, self.classes = attributes.get("name"), attributes.get("class", "").split()
        self.is_box = attributes.get("type") in ("checkbox", "radio")

    def __repr__(self):
        return f"<{self.tag} {self.attributes}>"

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    @property
    def elements(self):
        return [child for child in self.children if isinstance(child, Node)]

    def walk(self):
        yield self
        for child in self.elements if self.tag != "template" else ():
            yield from child.walk()

    def child(self, css):
        return next((one for one in self.elements if css in (one.tag, *one.classes)), None)

    def find(self, css):
        return next((one for one in self.walk() if css in (one.tag, *one.classes)), None)

    @property
    def fields(self):
        return [one for one in self.walk() if one.name]

    @property
    def drawn(self):
        if self.tag == "select":
            chosen = [one for one in self.elements if "selected" in one.attributes] or self.elements
            return chosen[0].attributes["value"]
        if self.tag == "textarea":
            return self.text.removeprefix("\n")
        return "checked" in self.attributes if self.is_box else self.attributes["value"]

    @property
    def chosen(self):
        return next(one.text for one in self.elements if one.attributes["value"] == self.now)


def parse(html, css="sheet"):
    """The part of a page that holds the payload's fields or the answer's, as it is drawn."""
    opened = [Node("page", {})]

    def start(tag, attributes):
        node = Node(tag, {name: value or "" for name, value in attributes})
        opened[-1].children.append(node)
        if tag not in ("input", "br", "hr", "img"):
            opened.append(node)

    parser = HTMLParser()
    parser.handle_starttag, parser.handle_endtag = start, lambda tag: opened.pop()
    parser.handle_data = lambda data: opened[-1].children.append(data)
    parser.feed(html)
    part = opened[0].find("answer") or opened[0].find("if-editing")
    sheet = part.find(css)
    for field in sheet.fields:
        field.now = field.drawn
    return sheet


class Ticked(list):
    """Boxes show no order."""


class Shown:
    """What a form shows: its `value`, the fields that are `refused`, and the fields and buttons `in_use`."""

    def __init__(self, sheet, *, is_drawn):
        """`is_drawn`: the page has hidden what is not in use, and that is checked too."""
        self.refused, self.in_use, self._is_drawn = [], [], is_drawn
        self.value = self._read(sheet.elements[0])

    def _read(self, node):
        if "control" in node.classes:
            return self._leaf(node.child("control-body"))
        return self._list(node) if "data-items" in node.attributes else self._group(node)

    def _group(self, node):
        members, presence = node.child("members"), node.child("blank-choice")
        is_filled = not presence or presence.chosen == "filled in"
        self._expect_visible(members, is_filled)
        self.in_use += [presence] if presence else []
        if not is_filled:
            return _meaning(presence.chosen)
        editable = [one for one in members.elements if "fixed" not in one.classes]
        found = {
            (one.child("legend") or one.child("control-label").elements[0]).text: self._read(one)
            for one in editable
        }
        return {key: value for key, value in found.items() if value is not LEFT_OUT}

    def _list(self, node):
        members, items = node.child("members"), []
        for item in (one for one in members.elements if "item" in one.classes):
            self.in_use.append(remove := item.child("remove").fields[0])
            items += [] if remove.now else [self._read(item.elements[0])]
        self.in_use.append(node)
        return self._unless_blank(members, node.attributes["data-items"], not items, lambda: items)

    def _leaf(self, body):
        fields = [
            one
            for one in body.fields
            if one.attributes.get("type") != "hidden" and not one.name.endswith("-blank")
        ]
        self.in_use += fields
        field, options = fields[0], body.child("options")
        if options:
            ticked = [_meaning(one.text) for one in options.elements if one.fields[0].now]
            is_several = field.attributes["type"] == "checkbox"
            return self._unless_blank(
                body, field.name, not ticked, lambda: Ticked(ticked) if is_several else ticked[0]
            )
        if field.is_box:
            return field.now
        return self._unless_blank(body, field.name, not field.now, lambda: _typed(field))

    def _unless_blank(self, body, name, is_blank, read):
        if note := body.child("blank-note"):
            self._expect_visible(note, is_blank)
        if not is_blank:
            value = read()
        elif note and note.fields:
            self.in_use += note.fields
            value = _meaning(note.fields[0].chosen)
        else:
            value = _meaning(note.elements[0].text) if note else REFUSED
        self.refused += [name] if value is REFUSED else []
        return value

    def _expect_visible(self, node, is_visible):
        assert not self._is_drawn or ("hidden" not in node.attributes) == is_visible


def _meaning(label):
    label = re.sub(r"^(left out) \(default: .*", r"\1", label)
    if label in BLANKS:
        return BLANKS[label]
    words = {"Yes": True, "No": False} | {word: word for word in ("S", *TAGS)}
    return words[label] if label in words else exact_json.parse(label)


def _kind(field):
    return (
        "date" if field.attributes.get("type") == "date" else "code" if "is-code" in field.classes else "text"
    )


def _typed(field):
    if field.tag == "select":
        return _meaning(field.chosen)
    if _kind(field) == "date":
        return field.now if re.fullmatch(r"[1-9]\d{3}-\d\d-\d\d", field.now) else REFUSED
    if _kind(field) == "code":
        return REFUSED if field.now == "1,5" else exact_json.parse(field.now)
    return field.now


def agree(shown, value):
    if isinstance(shown, Ticked):
        return sorted(map(exact_json.dumps, shown)) == sorted(map(exact_json.dumps, value))
    if isinstance(shown, dict) and isinstance(value, dict):
        return shown.keys() == value.keys() and all(agree(shown[key], value[key]) for key in shown)
    if isinstance(shown, list) and isinstance(value, list):
        return len(shown) == len(value) and all(map(agree, shown, value))
    return exact_json.same(shown, value)


def to_send(sheet, shown):
    """What the desk posts: the fields in use that are not as drawn, and how many items were added."""
    names = {one.name for one in shown.in_use if one.name and one.now != one.drawn}
    values = {name: [] for name in names}
    for field in (one for one in sheet.fields if one.name in names and one.now):
        values[field.name].append(field.attributes["value"] if field.is_box else field.now)
    for items in (one for one in shown.in_use if not one.name):
        counter = items.child("members").child("input")
        values |= {counter.name: [counter.now]} if counter.now != "0" else {}
    return {name: held or [""] for name, held in values.items()}


class StandIn:
    """Does to the page's elements what a browser and the desk's script would."""

    is_drawn = False

    def __init__(self, client, action, css="sheet"):
        self._client, self._url = client, f"/{action.page_path}"
        self.sheet = parse(client.get(self._url, headers={"HX-Request": "true"}).text, css)

    def put(self, field, now):
        for other in self.sheet.fields:
            if other.name == field.name and other.attributes.get("type") == "radio":
                other.now = False
        field.now = now

    def add(self, items):
        members, name = items.child("members"), items.attributes["data-items"]
        template, counter = members.child("template"), members.child("input")
        item = _renamed(template.elements[0], f"{name}-new", f"{name}-n{counter.now}")
        for field in item.fields:
            field.now = field.drawn
        members.children.insert(members.children.index(template), item)
        counter.now = str(int(counter.now) + 1)

    def approve(self):
        """What was sent, and the names of the fields that have an error."""
        sent = to_send(self.sheet, Shown(self.sheet, is_drawn=False))
        fields = sent | {"intent": "approve", "revision": 0}
        response = self._client.post(f"{self._url}respond/", fields, headers={"HX-Request": "true"})
        return sent, re.findall('#error-([^"]+)"', response.text)


def _renamed(node, old, new):
    twin = Node(node.tag, {name: value.replace(old, new) for name, value in node.attributes.items()})
    twin.children = [one if isinstance(one, str) else _renamed(one, old, new) for one in node.children]
    return twin


def fill_and_approve(chance, ask, action, page):
    """Returns whether it was approved."""
    is_question = "answer_schema" in ask
    editable, payload = ask["editable"], action.current.payload or {}
    fixed = {key: item for key, item in payload.items() if not {"payload", f"payload.{key}"} & set(editable)}

    def whole(shown):
        return shown.value if is_question else fixed | shown.value

    shown = Shown(page.sheet, is_drawn=True)
    assert is_question or agree(whole(shown), action.current.payload)
    for _ in range(chance.randrange(10)):
        do_anything(chance, page, chance.choice(shown.in_use))
        shown = Shown(page.sheet, is_drawn=page.is_drawn)

    expected = to_send(page.sheet, shown)
    sent, errors = page.approve()
    assert sent == expected
    after = Action.objects.get(id=action.id)
    schema = ask["answer_schema" if is_question else "payload_schema"]
    if shown.refused or schemas.value_issues(whole(shown), schema, at=""):
        assert after.is_pending
        assert errors
        assert set(shown.refused) <= set(errors)
        return False
    assert (after.verdict, errors) == ("approve", [])
    assert agree(whole(shown), after.current.answer if is_question else after.current.payload)
    assert bool(after.current.edited) != exact_json.same(after.current.payload, action.current.payload)
    return True


def do_anything(chance, page, node):
    if not node.name:
        page.add(node)
    elif node.is_box:
        page.put(node, node.attributes["type"] == "radio" or not node.now)
    elif node.tag == "select":
        others = [one.attributes["value"] for one in node.elements if one.attributes["value"] != node.now]
        page.put(node, chance.choice(others))
    else:
        page.put(node, chance.choice(TYPED[_kind(node)]))
