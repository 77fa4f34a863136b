"""Fills PostgreSQL quickly, by copying rows that the real API made."""

_SERIAL = {("event", "id"), ("usage", "id")}


def _id(series):
    # Rising with n, as real ids do, and below every real one.
    return f"('0100' || lpad(to_hex(n), 12, '0') || lpad('{series}', 16, '0'))::uuid"


def _copy(sql, table, where, numbers, **changed):
    described = sql.execute(f"SELECT * FROM approvals_{table} LIMIT 0").description
    columns = [column.name for column in described if (table, column.name) not in _SERIAL]
    values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
    names = ", ".join(f'"{column}"' for column in columns)
    sql.execute(
        f"INSERT INTO approvals_{table} ({names}) SELECT {values} "
        f"FROM generate_series({numbers.start}, {numbers.stop - 1}) AS n, "
        f"(SELECT * FROM approvals_{table} WHERE {where}) AS model"
    )


def copy_action(sql, action_id, numbers, *, events=True, **changed):
    """Copies of an action, with its ask and its events, each titled with its number."""
    sql.execute("SET session_replication_role = replica")  # the copies are sound, so skip the checks
    ask = f"id = (SELECT ask_id FROM approvals_action WHERE id = '{action_id}')"
    _copy(sql, "content", ask, numbers, id=_id(1), search_text="replace(search_text, '1042', n::text)")
    title = "replace(title, '1042', n::text)"
    _copy(sql, "action", f"id = '{action_id}'", numbers, id=_id(2), ask_id=_id(1), title=title, **changed)
    if events:
        content = f"CASE WHEN position = 1 THEN {_id(1)} ELSE content_id END"
        _copy(
            sql,
            "event",
            f"chain = '{action_id}'",
            numbers,
            chain=_id(2),
            action_id=_id(2),
            content_id=content,
        )


def copy_run(sql, run, numbers):
    copy_action(sql, run["actions"][0]["id"], numbers, events=False, run_id=_id(3))
    _copy(sql, "run", f"id = '{run['id']}'", numbers, id=_id(3))
    _copy(sql, "checkpoint", f"run_id = '{run['id']}'", numbers, run_id=_id(3))


def copy_usage(sql, numbers):
    """Repeats the one approval that a limit has counted, a microsecond apart."""
    totals = {
        "total_before": "((n - 1) * total_after::numeric)::text",
        "total_after": "(n * total_after::numeric)::text",
    }
    _copy(sql, "usage", "number = 1", numbers, number="n", at="at + n * interval '1 us'", **totals)


def seal_copies(sql, *, each):
    """Covers the events that follow the first seal with copies of it, which would not verify."""
    [[[_, sealed]]] = sql.execute("SELECT event_ids::json FROM approvals_seal").fetchone()
    [newest] = sql.execute("SELECT max(id) FROM approvals_event").fetchone()
    ids = f"format('[[%s,%s]]', {sealed} + (n - 1) * {each} + 1, {sealed} + n * {each})"
    numbers = range(1, (newest - sealed) // each + 1)
    _copy(sql, "seal", "number = 1", numbers, number="n + 1", event_count=str(each), event_ids=ids)
