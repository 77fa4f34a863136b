"""The fast path's writes must do what the ORM's would."""

from datetime import UTC, datetime

import pytest
from django.db import IntegrityError, transaction

from approvals.db import fast_path
from approvals.models import Action, Content, Run


@pytest.mark.parametrize("model", [Action, Run])
def test_new_makes_what_the_model_would(model):
    quick, another, usual = fast_path.new_row(model, title="x"), fast_path.new_row(model), model(title="x")
    assert quick._state.adding
    assert quick.id != another.id
    assert vars(quick) | {"id": usual.id, "_state": usual._state} == vars(usual)
    with pytest.raises(TypeError, match="no column titel"):
        fast_path.new_row(model, titel="x")


def test_a_write_is_undone_with_its_transaction(database):
    with transaction.atomic():
        fast_path.write({Content: [Content.of({})]}, [])
        assert Content.objects.count() == 1
        transaction.set_rollback(True)
    assert Content.objects.count() == 0


def test_a_broken_constraint_is_an_integrity_error(database):
    row = Content.of({})
    fast_path.write({Content: [row]}, [])
    with pytest.raises(IntegrityError):
        fast_path.write({Content: [row]}, [])
    fast_path.write({Content: [Content.of({})]}, [])
    assert Content.objects.count() == 2


def test_a_value_is_prepared_by_its_field_whatever_its_type(cast):
    quick, usual = cast.agent.park(), cast.agent.park()
    values = {
        "votes": "a string",
        "proposal_id": str(quick.ask_id),
        "remind_at": "2030-01-02T03:04:05+02:00",
        "escalates_at": datetime(2030, 1, 2, tzinfo=UTC),
        "step": "3",
        "summary": 12,
        "was_edited": 1,
        "conversation": None,
    }
    vars(quick).update(values)
    fast_path.write({}, [(quick, list(values))])
    Action.objects.filter(id=usual.id).update(**values)
    assert Action.objects.values(*values).get(id=quick.id) == Action.objects.values(*values).get(id=usual.id)
    assert Action.objects.filter(proposal=quick.ask_id, remind_at=values["remind_at"]).count() == 2
