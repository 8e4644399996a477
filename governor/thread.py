"""A thread's name together with the settings of its governor. Every thread operation takes one."""

from dataclasses import dataclass
from datetime import tzinfo

from library_of_context.core.formats.base import MessageFormat
from library_of_context.governor.engine import Engine
from library_of_context.store import threads
from library_of_context.store.connection import Connection
from library_of_context.text.tokens import Counter, counter_for


@dataclass(frozen=True, kw_only=True)
class GovernedThread:
    engine: Engine
    namespace: str
    name: str
    format: MessageFormat
    named_counter: Counter | None
    """``None`` for the default, which is loaded only when something has to be counted."""
    budget_tokens: int
    recent_tokens: int | None
    protected_tokens: int
    recall_tokens: int | None
    brief: bool = False
    timezone: tzinfo | None = None
    """``None`` for the machine's."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.engine.store.library_id, self.namespace, self.name

    @property
    def counter(self) -> Counter:
        return self.named_counter or counter_for(None)

    def find(self, db: Connection) -> threads.Thread:
        return threads.find(db, self.namespace, self.name)

    def ensure(self, db: Connection) -> threads.Thread:
        return threads.ensure(db, self.namespace, self.name)
