import threading


def run(stop: threading.Event) -> None:
    stop.wait()
