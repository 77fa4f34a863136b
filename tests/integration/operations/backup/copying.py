from django.apps import apps

from approvals.config.secret_key.fit import Keys
from approvals.domain.actors import COMMAND_LINE
from approvals.operations.backup import dumping, loading
from hitl.commands.progress import progress
from tests.harness import databases


def back_up(file):
    dumping.dump(file, progress=progress)


def restore(file, *, source_stopped=False):
    options = {"keys": Keys("HITL_SECRET_KEY"), "key_lost": False, "source_stopped": source_stopped}
    return loading.restore(file, actor=COMMAND_LINE, progress=progress, **options).uncertain


def lose_and_restore(file, **options):
    back_up(file)
    databases.empty()
    return restore(file, **options)


def every_row():
    models = apps.get_models(include_auto_created=True)
    return {model._meta.label: list(model._base_manager.order_by("pk").values_list()) for model in models}
