"""How the suite calls functions in a process that it started."""

from multiprocessing.connection import Client, Listener
from pathlib import Path


def obey(address, *functions, then=lambda: None):
    """`then` is called once orders can be sent."""
    by_name = {one.__name__: one for one in functions}
    Path(address).unlink(missing_ok=True)  # left by a process that was killed
    with Listener(address) as listener:
        then()
        while True:
            with listener.accept() as caller:
                name, arguments = caller.recv()
                caller.send(by_name[name](*arguments))


def order(address, name, *arguments):
    with Client(address) as process:
        process.send((name, arguments))
        assert process.poll(60), f"the order to {name} got no answer"
        return process.recv()
