def queue(rig):
    yield from ()
