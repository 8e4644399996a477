"""Tools for code that must stay usable after Ctrl-C, or after any exception that a signal handler raises.

Python raises such an exception when a Python function starts, when a loop repeats, and when a call
returns. So code that holds something follows three rules. It takes a plain lock only in a ``with``. It
takes anything else inside the ``try``, and releases it with the first call of the ``finally``. It does not
use ``threading.Event`` or ``Condition``, which are written in Python and can be left locked.
"""

import contextlib
import functools
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypeVar, cast

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")
_from_generator: Any = contextlib.contextmanager(weakref.proxy)


def safe_contextmanager(
    function: Callable[_Arguments, Iterator[_Value]],
) -> Callable[_Arguments, AbstractContextManager[_Value]]:
    """Like ``contextmanager``, but it also cleans up if ``__enter__`` or ``__exit__`` is interrupted.

    With ``contextmanager``, the generator then stays suspended for as long as the traceback exists, and a
    notebook keeps its last traceback. Here only the ``with`` statement owns the generator, so Python closes
    it as soon as the statement ends.
    """

    @functools.wraps(function)
    def block(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> AbstractContextManager[_Value]:
        return cast("AbstractContextManager[_Value]", _Block(function(*arguments, **options)))

    return block


class _Exit:
    """An ``__exit__`` that takes the generator over when a ``with`` statement looks it up."""

    def __get__(self, block: "_Block | None", _: type) -> Callable[..., Any]:
        if block is None:  # ExitStack looks it up on the class.
            return lambda block, *error: block.manager.__exit__(*error)
        leave = functools.partial(block.manager.__exit__)  # A partial has no frame for a traceback to keep.
        vars(leave)["generator"] = vars(block).pop("generator")
        return leave


class _Block:
    def __init__(self, generator: Iterator[object]) -> None:
        self.generator = generator
        self.manager = _from_generator(generator)

    def __enter__(self) -> object:
        return self.manager.__enter__()

    __exit__ = _Exit()


@safe_contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    """Ctrl-C takes effect when the block ends."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    presses = []
    try:
        signal.signal(signal.SIGINT, lambda *press: presses.append(press))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            handler(*presses[0])


class Wakeup:
    """Lets any thread wake one that waits. A ``set`` before the ``wait`` is remembered, once."""

    def __init__(self) -> None:
        self._asleep = threading.Lock()
        self._asleep.acquire()

    def set(self) -> None:
        with contextlib.suppress(RuntimeError):  # It is set already.
            self._asleep.release()

    def clear(self) -> None:
        self._asleep.acquire(blocking=False)

    def wait(self, seconds: float = -1) -> bool:
        """Whether it was set in time."""
        return self._asleep.acquire(timeout=seconds)
