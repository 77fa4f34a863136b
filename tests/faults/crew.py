from concurrent.futures import ThreadPoolExecutor

from tests.faults.wire import Stopped


class Crew:
    """Threads whose failures go into the log."""

    def __init__(self, size, log):
        self._pool, self._log = ThreadPoolExecutor(size), log

    def submit(self, work, *arguments):
        def guarded():
            try:
                work(*arguments)
            except Stopped:
                pass
            except Exception as error:
                self._log.surprises.append(f"{work.__name__}: {error!r}")

        return self._pool.submit(guarded)

    def close(self):
        self._pool.shutdown(cancel_futures=True)
