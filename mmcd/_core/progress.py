"""Progress bars for long steps, in a terminal or a notebook. Redirected output gets none."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from mmcd._core.resources import map_threads

DELAY_SECONDS = 2.0
_enclosing_steps: ContextVar[tuple[str, ...]] = ContextVar("enclosing_steps", default=())


def _is_interactive() -> bool:
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    is_main_thread = threading.current_thread() is threading.main_thread()
    return is_main_thread and (is_terminal or "ipykernel" in sys.modules)


@contextmanager
def report_progress(name: str, total: int = 0) -> Iterator[Callable[..., object]]:
    """Show a bar from DELAY_SECONDS into the block until its end.

    Yields a function that any thread can call with the number of parts done, out of `total`.
    A nested step replaces the line, and is prefixed with the names of the enclosing steps.
    """
    if not _is_interactive():
        yield lambda part_count=1: None
        return
    from tqdm import tqdm

    names = (*_enclosing_steps.get(), name)
    bar = tqdm(
        desc=" > ".join(names),
        total=total,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}" if total else "{desc}...",
        delay=DELAY_SECONDS,
        miniters=0,
        position=0,
        leave=False,
    )
    timer = threading.Timer(DELAY_SECONDS, partial(bar.update, 0))  # tqdm draws only on updates
    with _enclosing_steps.set(names), bar:
        timer.start()
        try:
            yield bar.update
        finally:
            timer.cancel()
            timer.join()


def map_with_progress[Item, Output](
    name: str, function: Callable[[Item], Output], items: Iterable[Item]
) -> list[Output]:
    """Call `map_threads` with a progress bar. An interrupt waits only for the running items."""
    items = list(items)
    with report_progress(name, len(items)) as advance:

        def call_and_advance(item: Item) -> Output:
            output = function(item)
            advance()
            return output

        return map_threads(call_and_advance, items)
