"""What a piece of a thread is, which decides how long it stays on the desk."""

from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["instruction", "notice", "said", "reply", "round"]
"""``said`` is the user's own words, ``reply`` the model's words alone, and ``round`` calls with results."""


class Label(NamedTuple):
    kind: Kind
    key: str = ""
    """For an instruction, its key. A newer one with the same key replaces it."""


NOTICE, SAID, REPLY, ROUND = Label("notice"), Label("said"), Label("reply"), Label("round")


def instruction(key: str) -> Label:
    return Label("instruction", key)
