import json
import os

from django.contrib.auth.models import Group

from approvals import keyring
from approvals.audit import seals
from approvals.models import Channel, DatabaseKey, Event, Seal
from hitl import cli, commands
from tests.integration.audit.support import tampering

OLD, NEW, THIRD = "the old key", "the new key", "a third key"


class Operator:
    """After each command, the test's process goes on with the key that the command had."""

    def __init__(self, settings, monkeypatch, capsys, folder):
        self._settings, self._monkeypatch, self._capsys = settings, monkeypatch, capsys
        self.folder, self.key_file = folder, folder / "secret_key"
        monkeypatch.setenv("HITL_DATA_DIR", str(folder))
        monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")  # so that it is put back
        monkeypatch.setattr(commands, "_needs_migrating", lambda: False)
        monkeypatch.setattr("gc.set_threshold", lambda _: None)

    def use(self, key):
        self._monkeypatch.setenv("HITL_SECRET_KEY", key)
        self._settings.SECRET_KEY = key or (
            self.key_file.read_text().strip() if self.key_file.exists() else ""
        )

    def run(self, words, *, key=None, fallbacks=()):
        """Whether it succeeded, and all that it printed."""
        self.use(os.environ["HITL_SECRET_KEY"] if key is None else key)
        self._monkeypatch.setenv("HITL_SECRET_KEY_FALLBACKS", ",".join(fallbacks))
        self._monkeypatch.setattr("sys.argv", ["hitl", *words.split()])
        try:
            cli.main()
        except SystemExit as ending:
            return not ending.code, "".join(self._capsys.readouterr()) + str(ending.code or "")

    def ok(self, words, **options):
        succeeded, said = self.run(words, **options)
        assert succeeded, said
        return said

    def refused(self, words, **options):
        succeeded, said = self.run(words, **options)
        assert not succeeded, said
        return said

    def rotate(self, old=OLD, new=NEW):
        return self.ok("secret rotate", key=new, fallbacks=[old])

    def keep_seal(self):
        seal = self.ok("audit seal")
        (file := self.folder / f"seal-{json.loads(seal)['signature']}.json").write_text(seal)
        return file


def add_channel(name="chat"):
    """No worker runs where this is used."""
    team = Group.objects.get(name="Reviewers")
    return Channel.objects.create(team=team, name=name, service="JSON", url=f"json://127.0.0.1:9/{name}")


def forget_key():
    """As a database of 0.1.0 is."""
    DatabaseKey.objects.all().delete()


def sign_again(first, last=None):
    """What a forger does: makes these seals agree with their events, under the key in use."""
    previous = Seal.objects.filter(number=first - 1).values_list("signature", flat=True).first() or ""
    with tampering():
        for seal in Seal.objects.filter(number__range=(first, last or 10**9)).order_by("number"):
            ids = [one for low, high in json.loads(seal.event_ids) for one in range(low, high + 1)]
            seal.digest, seal.previous = seals.digest(seals.hashes_of(ids)), previous
            seal.key_id = keyring.key_id()
            previous = seal.signature = seals.signature(seals.document(seal))
            seal.save()


def rewrite(action):
    """Changes who parked a pending action, and makes its chain agree."""
    with tampering():
        event = Event.objects.get(chain=action.id)
        event.channel = "forged"
        event.hash = event.hash_after("")
        event.save()
        type(action).objects.filter(id=action.id).update(chain_head=event.hash)
