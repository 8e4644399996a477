"""What the groups of the library's methods have in common."""

from library_of_context.core.errors import InvalidInput
from library_of_context.core.validation import check_name
from library_of_context.governor.engine import Engine


class Wing:
    """The methods on one subject. ``LibraryOfContext`` is all the wings together."""

    _engine: Engine
    _namespace: str
    _may_erase: bool
    _is_owner: bool
    """False for a caller who comes through a server."""

    def _check_may_erase(self, action: str) -> None:
        if not self._may_erase:
            raise InvalidInput(
                f"{action} is switched off for remote callers. "
                "The owner can allow it with `libctx serve --allow-erase`."
            )


def check_thread(thread_id: object) -> str | None:
    return None if thread_id is None else check_name(thread_id, "thread_id")
