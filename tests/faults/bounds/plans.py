"""Who presses on the bounds, and under which policies."""

TEAM = "Checkers"
PEOPLE = ["cy", "di"]
MOST_PENDING = {"eager": None, "steady": None, "modest": 3}  # by agent

# Each policy has a kind of its own, by which it is known whatever it is called.
COUNTED, SUMMED, SAMPLED, STANDING = (f"bounded.{one}" for one in ("count", "sum", "sample", "standing"))
PLAIN = "bounded.plain"
EDITED = [COUNTED, SUMMED, SAMPLED, STANDING]
LONGEST_BEATS = 4


def policy(kind, is_strict, beat_s):
    """Its times go by the beat, so that a slow machine fills a window too."""
    per, fees = f"{(2 if is_strict else 1) * beat_s}s", {"of": "payload.fees.*"}
    standing = {"longest": f"{LONGEST_BEATS * beat_s}s", "vary": ["payload.amount", "preview.body"]}
    lax, strict = {
        COUNTED: [{"limit": {"per": per, "count": 5}}, {"limit": {"per": per, "count": 3}}],
        SUMMED: [
            {"limit": {"per": per, "total": 1.2, **fees}},
            {"limit": {"per": per, "total": 0.9, "count": 4, **fees}},
        ],
        SAMPLED: [
            {"spot_check": 0.3, "spot_check_first": 2},
            {"spot_check": 0.2, "spot_check_first": 3, "limit": {"per": per, "count": 10}},
        ],
        STANDING: [{"standing": standing}, {"standing": standing, "on_timeout": "reject"}],
    }[kind]
    usual = {"kind": kind, "timeout": f"{2 * beat_s}s", "on_timeout": "apply_recommendation"}
    return usual | {"decide": "review" if kind == STANDING else "approve"} | (strict if is_strict else lax)


# It also takes what a removed policy would have.
THE_REST = {
    "name": "The rest",
    "kind": "bounded.*",
    "timeout": "1s",
    "escalate": [{"team": TEAM, "timeout": "1s"}],
    "on_timeout": "apply_recommendation",
}
