# Put together as the tests run, since a traceback quotes the source.
PAYLOAD = "-".join(["card", "4111"])
