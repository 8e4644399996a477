"""What the readers of coding agents' logs share: the host's notices, and rewinds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from library_of_context.core.values import Message
from library_of_context.producers.transcripts.reader import (
    HOST_TEXT,
    Ignored,
    Item,
    Rewind,
    Turn,
    branch,
    fields,
)
from library_of_context.text import host_notices


def without_notices(turn: Turn) -> list[Item]:
    """A turn in the user's role as the user's own part, and any report of the host's as a result."""
    given = turn.message.get("content")
    if turn.message.get("role") != "user" or not isinstance(given, str | list):
        return [turn]
    blocks: list[object] = [{"text": given}] if isinstance(given, str) else given
    own: list[object] = []
    reports, notices = [], 0
    for block in blocks:
        if not isinstance(text := fields(block).get("text"), str):
            own.append(block)
            continue
        words, report = host_notices.split(text)
        if report:
            reports.append(report)
        if words or not text:
            own.append(fields(block) | {"text": words})
        elif not report:
            notices += 1
    found: list[Item] = [Ignored(HOST_TEXT, notices)]
    if reports:
        key = f"{turn.key} report" if own else turn.key
        found.append(result_without_call(replace(turn, key=key), reports))
    if own:
        content = fields(own[0])["text"] if isinstance(given, str) else own
        found.append(replace(turn, message=turn.message | {"content": content}))
    return found


def result_without_call(turn: Turn, texts: list[str]) -> Turn:
    return replace(turn, message={"role": "tool", "content": "\n".join(texts)}, format=None)


def image_block(mime_type: object, data: object) -> Message:
    """In Anthropic's format, in which logs that have no provider's format are stored."""
    if mime_type not in ("image/png", "image/jpeg", "image/gif", "image/webp") or not data:
        return {"type": "text", "text": f"[{str(mime_type or 'file').partition('/')[0]}]"}
    return {"type": "image", "source": {"type": "base64", "media_type": mime_type, "data": data}}


class Tree:
    """A session in which the user can go back and continue from an earlier point.

    The conversation is the path to the newest node.
    """

    def __init__(self, thread: str) -> None:
        self._thread = thread
        self._parents: dict[str, str | None] = {}
        self._keys: defaultdict[str | None, list[str]] = defaultdict(list)
        self.newest: str | None = None

    def __contains__(self, node: object) -> bool:
        return isinstance(node, str) and node in self._parents

    def grow(self, node: str, parent: str | None) -> Iterator[Rewind]:
        if node in self:
            return
        if parent != self.newest:
            old, new = (set(branch(self._parents, leaf)) for leaf in (self.newest, parent))
            left, back = (
                [key for each in nodes for key in self._keys[each]] for nodes in (old - new, new - old)
            )
            yield Rewind(self._thread, left, back)
        self._parents[node], self.newest = parent, node

    def hold(self, node: str | None, items: list[Item]) -> list[Item]:
        """Notes the turns that leave the conversation when this node does, and returns the items."""
        self._keys[node] += [item.key for item in items if isinstance(item, Turn)]
        return items
