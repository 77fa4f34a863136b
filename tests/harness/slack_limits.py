"""What Slack documents of blocks and modals. Each check raises `Refused` with Slack's error."""


class Refused(Exception):
    pass


def _require(condition, why):
    if not condition:
        raise Refused("invalid_blocks", why)


def _within(text, longest, what):
    _require(
        isinstance(text, str) and 0 < len(text) <= longest, f"{what} must have 1 to {longest} characters"
    )


def _plain(text, longest, what):
    _require(text["type"] == "plain_text", f"{what} must be plain_text")
    _within(text["text"], longest, what)


def walk(value):
    """Every object in it."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from walk(item)


def check_blocks(blocks, most=50):
    _require(0 < len(blocks) <= most, f"there may be {most} blocks")
    names = [block["block_id"] for block in blocks if "block_id" in block]
    _require(len(names) == len(set(names)), "a block_id is repeated")
    for one in walk(blocks):
        match one.get("type"):
            case "text" | "plain_text" | "mrkdwn":
                _within(one["text"], 3000, "a text")
            case "rich_text" | "rich_text_section" | "rich_text_preformatted":
                _require(one["elements"], "rich text must not be empty")
            case "actions":
                ids = [element["action_id"] for element in one["elements"]]
                _require(0 < len(ids) == len(set(ids)) <= 25, "actions must be 1 to 25, and differ")
            case "button":
                _plain(one["text"], 75, "a button's label")
                _within(one["value"], 2000, "a button's value")
                _within(one.get("url", "none"), 3000, "a button's URL")
            case "input":
                _plain(one["label"], 2000, "a label")
                _within(one["block_id"], 255, "a block_id")
            case "plain_text_input":
                _require(one["max_length"] <= 3000, "max_length may be 3000")
                _within(one.get("initial_value", "none"), one["max_length"], "an initial value")
            case "static_select":
                _require(0 < len(one["options"]) <= 100, "there may be 100 options")
                _require(one.get("initial_option", one["options"][0]) in one["options"], "no such option")
                for option in one["options"]:
                    _plain(option["text"], 75, "an option")
                    _within(option["value"], 150, "an option's value")
            case other:
                _require(other in {None, "link"}, f"this stand-in does not know {other}")


def check_message(message):
    if not 0 < len(message["text"]) <= 4000:
        raise Refused("msg_too_long", "text may have 4000 characters")
    check_blocks(message["blocks"])
    if sum(len(one["text"]) for one in walk(message["blocks"]) if one.get("type") == "text") > 13_000:
        raise Refused("msg_blocks_too_long", "not documented, but reported at about this length")


def check_view(view):
    for part in ("title", "submit", "close"):
        _plain(view[part], 24, part)
    _within(view["private_metadata"], 3000, "private_metadata")
    check_blocks(view["blocks"], most=100)
