"""Finds the thread of a transcript whose client gives no thread name.

Equal text does not prove the same caller: many people open with the same words and get the same greeting. A
transcript may edit a thread only if it has telling replies that the provider gave in that thread and no
other. Without such proof it may only continue a thread that it contains completely. If other threads had the
same conversation, that one may be another caller's. It is then taken only if the owner has not protected,
shared or erased anything in it, and it loses the name that its caller was told.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from library_of_context.core.formats.identity import form_hash, identity, key_hash
from library_of_context.core.values import Message
from library_of_context.governor import transcript_diff
from library_of_context.governor.thread import GovernedThread
from library_of_context.governor.transcript import Transcript
from library_of_context.store import threads, transcript_hashes
from library_of_context.store.connection import Connection
from library_of_context.store.transcript_hashes import Entry

TELLING_CHARACTERS = 200
"""A shorter reply is not proof by itself, unless it has a call or a token, or more turns match."""
TOKEN_CHARACTERS = 20
"""An id or a signature of this length is taken to be one that the provider gave only once."""
_CANDIDATES = 8
_LATEST_MESSAGES = 64
"""Proof is looked for in this many messages at each end of the transcript."""


@dataclass(frozen=True)
class FoundThread:
    name: str | None
    """``None`` if the transcript needs a new thread."""
    proven: bool = False
    to_rename: threads.Thread | None = None
    """The thread, if its name may be known to another caller."""
    erased: Sequence[Entry] = ()
    """For a new thread: erased events of similar threads, of which the transcript still has copies."""


def find(
    db: Connection,
    transcript: Transcript,
    has_same_key: Callable[[str], bool],
    is_being_answered: Callable[[str], bool],
    *,
    all_shared: bool,
) -> FoundThread:
    if name := _proven(db, transcript):
        return FoundThread(name, proven=True)

    def own_or_all(names: Collection[str]) -> list[str]:
        """Login tokens rotate, so a different key excludes a thread only if another remains."""
        return list(filter(has_same_key, names)) or list(names)

    prefixes = {
        n: hashes.prefix for n, hashes in reversed(list(enumerate(transcript.hashes))) if hashes.prefix
    }
    replied = next((prefix for n, prefix in prefixes.items() if transcript.role(n) == "assistant"), b"")
    longest = next(
        filter(None, (transcript_hashes.threads_with_prefix(db, p) for p in prefixes.values())), []
    )
    similar = [own_or_all(longest), own_or_all(transcript_hashes.threads_with_prefix(db, replied))]
    answered = own_or_all(transcript_hashes.threads_answered_with(db, replied))
    candidates = []
    for name in dict.fromkeys(name for names in similar for name in names[:_CANDIDATES]):
        candidates.append(candidate := _Candidate.of(db, transcript, name))
        if not candidate.is_held or is_being_answered(name):
            continue
        is_plain = candidate.is_plain(db, all_shared=all_shared)
        if answered == [name] and (is_plain or has_same_key(name)):
            return FoundThread(name)
        if is_plain and has_same_key(name):
            return FoundThread(name, to_rename=candidate.thread)
    return FoundThread(None, erased=_erased(transcript, candidates))


def split_from(db: Connection, namespace: str, names: Collection[str]) -> set[str]:
    """Other threads that may be these conversations before or after an edit, as they share a rare reply."""
    found = set()
    for name in names:
        for entry in transcript_hashes.entries(db, threads.find(db, namespace, name)):
            prefix = entry.prefix if entry.role == "assistant" else None
            if prefix and len(transcript_hashes.threads_answered_with(db, prefix)) == 1:
                found.update(transcript_hashes.threads_with_prefix(db, prefix))
    return found.difference(names)


def latest_reply(governed: GovernedThread) -> str:
    """The text and calls of the model's reply, if the thread ends with one."""
    with governed.engine.store.reading() as db:
        thread = governed.find(db)
        events = threads.events_backwards(db, thread, 0, thread.length)
        return "\n".join(event.text for event in takewhile(lambda event: event.role == "assistant", events))


def hashed_entries(db: Connection, thread: threads.Thread) -> tuple[list[Entry], list[Entry]]:
    """The thread's entries, and separately those whose missing hashes were computed here."""
    entries = transcript_hashes.cached_entries(db, thread)
    lacking = {e.position: n for n, e in enumerate(entries) if e.key is None and e.state == "current"}
    if lacking:
        for event in threads.events_backwards(db, thread, min(lacking) - 1, max(lacking)):
            if (n := lacking.get(event.position)) is not None:
                entries[n] = entries[n]._replace(
                    key=key_hash(event.message), form=form_hash(event.message), tokens=len(event.text) // 4
                )
    return entries, [entries[n] for n in lacking.values()]


@dataclass(frozen=True)
class _Candidate:
    thread: threads.Thread
    entries: list[Entry]
    matched: transcript_diff.Match

    @classmethod
    def of(cls, db: Connection, transcript: Transcript, name: str) -> "_Candidate":
        thread = threads.find(db, transcript.settings.namespace, name)
        entries, _ = hashed_entries(db, thread)
        return cls(thread, entries, transcript_diff.match(entries, transcript.hashes, transcript.role))

    def is_plain(self, db: Connection, *, all_shared: bool) -> bool:
        """Whether the owner has protected, shared and erased nothing in this thread in particular."""
        has_erased = any(entry.state == "erased" for entry in self.entries)
        return not (
            has_erased or (self.thread.shared and not all_shared) or threads.protections(db, self.thread)
        )

    @property
    def shared_events(self) -> list[Entry]:
        return [*self.matched.paired.values(), *self.matched.erased.values()]

    @property
    def is_answered(self) -> bool:
        """Whether the transcript has a real reply from this thread, not just a prompt's example."""
        if any(entry.reply for entry in self.entries):
            return any(entry.reply for entry in self.shared_events)
        replied = self.entries[-1].role == "assistant"
        return replied and any(entry.role == "assistant" for entry in self.shared_events)

    @property
    def is_held(self) -> bool:
        """Whether the transcript contains the whole thread, apart from reasoning and empty replies."""
        shared = set(self.shared_events)
        lacking = [entry for entry in self.entries if entry.state != "retired" and entry not in shared]
        return not any(entry.prefix for entry in lacking)


def _erased(transcript: Transcript, candidates: Sequence[_Candidate]) -> list[Entry]:
    """What a new thread leaves out: erased messages, unless another caller who sent them still has them."""
    if not (callers := [each for each in candidates if each.is_answered]):
        return []
    kept = {index for each in callers for index in each.matched.paired} if len(callers) > 1 else set()
    erased = {index: entry for each in candidates for index, entry in each.matched.erased.items()}
    return [
        erased[index]._replace(key=transcript.hashes[index].key, prefix=transcript.hashes[index].prefix)
        for index in sorted(erased.keys() - kept)
    ]


def _proven(db: Connection, transcript: Transcript) -> str | None:
    indexes = range(len(transcript.hashes))
    chosen = {*indexes[:_LATEST_MESSAGES], *indexes[-_LATEST_MESSAGES:]}
    replies = {transcript.reply_hash(index): index for index in sorted(chosen, reverse=True)}
    holders = transcript_hashes.sole_holders(db, list(replies))
    for name in list(dict.fromkeys(holders.values()))[:_CANDIDATES]:
        candidate = _Candidate.of(db, transcript, name)
        shared = candidate.shared_events
        keys = {entry.key for entry in shared}
        own = [replies[reply] for reply, holder in holders.items() if holder == name]
        said = [transcript.messages[n] for n in own if transcript.hashes[n].key in keys]
        if any(len(each) >= TELLING_CHARACTERS or "<call " in each for each in map(identity, said)):
            return name
        forms = {entry.form for entry in shared if entry.reply}
        if any(transcript.hashes[n].form in forms and _has_token(transcript.messages[n]) for n in own):
            return name
        current = sum(entry.state == "current" for entry in candidate.entries)
        mostly = 2 * len(shared) >= min(current, len(indexes))
        first_reply = min((entry.position for entry in shared if entry.reply), default=None)
        goes_on = first_reply is not None and any(
            entry.position > first_reply and entry.prefix for entry in shared
        )
        if said and mostly and (goes_on or sum(entry.role == "assistant" for entry in shared) > 1):
            return name
    return None


def _has_token(reply: Message) -> bool:
    """Whether the reply has the provider's id or signed thinking, which no other caller can have got."""
    blocks = content if isinstance(content := reply.get("content"), list) else []
    tokens = (reply.get("id"), *(block.get("signature") for block in blocks))
    return any(isinstance(token, str) and len(token) >= TOKEN_CHARACTERS for token in tokens)
