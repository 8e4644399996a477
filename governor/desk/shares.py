"""How the room on a desk is divided. Room is the budget less the system prompt, tools and protected text."""

import json as _j
import os
from dataclasses import dataclass

from library_of_context.governor.desk.fitting import Allowances
from library_of_context.governor.desk.occasion import Occasion

P = dict(
    recent=0.45,
    recall=0.3,
    results=0.4,
    whole=0.5,
    input=0.75,
    sres=44,
    sarg=150,
    swords=150,
    minrecent=0.4,
    starved=0.6,
) | _j.loads(os.environ.get("P", "{}"))


@dataclass(frozen=True, slots=True)
class Shares:
    room: int
    recent: int
    recall: int

    @classmethod
    def of(cls, occasion: Occasion, room: int) -> "Shares":
        recent, recall = occasion.recent_tokens, occasion.recall_tokens
        return cls(
            room,
            int(room * P["recent"]) if recent is None else recent,
            int(room * P["recall"]) if recall is None else recall,
        )

    @property
    def excerpted_input(self) -> int:
        """For input that cannot be shown whole. It leaves room for the reply."""
        return int(self.room * P["input"])

    @property
    def fresh(self) -> Allowances:
        """For a round of calls and results while it is recent."""
        return dict.fromkeys(("argument", "result"), int(self.room * P["results"]))

    @property
    def aged(self) -> Allowances:
        """For an older turn. A call says much in few tokens; its result rarely does."""
        return {"result": P["sres"], "argument": P["sarg"], "words": P["swords"]}
