"""Appends hitl's audit record to FILE as JSON Lines, and keeps its place in FILE.cursor.

    python collect_events.py FILE

It needs HITL_URL, and an auditor's key in HITL_API_KEY.
"""

import os
import sys
import time
from pathlib import Path

import httpx2
import simplejson  # unlike json, it can write back every digit that it read

log, place = Path(sys.argv[1]), Path(f"{sys.argv[1]}.cursor")
api = httpx2.Client(
    base_url=f"{os.environ['HITL_URL']}/v1",
    headers={"Authorization": f"Bearer {os.environ['HITL_API_KEY']}"},
    timeout=60,
)


def page_after(cursor):
    while True:
        try:
            answer = api.get("/events", params={"after": cursor, "limit": 100, "wait": 25})
        except httpx2.TransportError as error:
            problem = repr(error)
        else:
            if answer.is_success:
                return simplejson.loads(answer.content, use_decimal=True)
            problem = f"{answer.status_code} {answer.text}"
            if answer.status_code < 500 and answer.status_code != 429:
                sys.exit(f"Stopped: {problem}")
        print(f"Trying again: {problem}", file=sys.stderr)
        time.sleep(2)


def write(path, mode, text):
    with path.open(mode) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


os.umask(0o027)  # events hold payloads
cursor = place.read_text().strip() if place.exists() else ""
while True:
    page = page_after(cursor)
    # The events first: a crash in between repeats a page, and loses nothing.
    write(log, "a", "".join(f"{simplejson.dumps(event)}\n" for event in page["items"]))
    write(draft := Path(f"{place}.new"), "w", cursor := page["next_cursor"])
    draft.replace(place)
