import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress(label: str, total: Callable[[], int]) -> Iterator[Callable[[int], object]]:
    """Gives the function that advances a bar. Off a terminal there is no bar, and no `total` is counted."""
    shown = sys.stderr.isatty()
    layout = "{l_bar}{bar}| {elapsed}, {remaining} left"
    with tqdm(desc=label, total=total() if shown else None, disable=not shown, bar_format=layout) as bar:
        yield bar.update
