"""Has a model behind an OpenAI-compatible endpoint answer a question, and a model grade the answer."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.datasets import Question
from library_of_context.core.values import Message, digest

GRADING = """Grade an answer against the reference.
It is right if it gives the same facts, in any wording or date format.
If the reference describes a good answer, it is right if it fits that description.
It is wrong if it lacks a part, contradicts the reference, or declines.
Reply with one word: right or wrong.

Question: {question}
Reference: {reference}
Answer: {answer}"""


class Examiner:
    """Replies are kept in a file, so a run that was interrupted does not pay for them again."""

    def __init__(self, endpoint: str, model: str, judge: str, replies: Path) -> None:
        import openai

        key = os.environ.get("OPENAI_API_KEY") or "none"  # A local server wants none, but the SDK does.
        self._client = openai.OpenAI(base_url=endpoint, api_key=key, max_retries=5)
        self._endpoint, self._model, self._judge, self._replies = endpoint, model, judge, replies
        lines = replies.read_text(encoding="utf-8").splitlines() if replies.exists() else []
        self._known: dict[str, str] = dict(map(json.loads, lines))

    def is_right(self, messages: Sequence[Message], question: Question) -> bool:
        """Raises ``Refused`` if the endpoint will not take the request, as when it is too long."""
        answer = self._reply(self._model, messages)
        prompt = GRADING.format(question=question.text, reference=question.answer, answer=answer)
        grade = self._reply(self._judge, [{"role": "user", "content": prompt}])
        # A reasoning model may think aloud first, so the last word counts.
        word = "".join(filter(str.isalpha, (grade.split() or [""])[-1])).lower()
        if word not in ("right", "wrong"):
            raise SystemExit(f"No figures: the judge said {grade[-80:]!r}. Name a better one with --judge.")
        return word == "right"

    def _reply(self, model: str, messages: Sequence[Any]) -> str:
        import openai

        if (key := digest([self._endpoint, model, list(messages)]).hex()) in self._known:
            return self._known[key]
        try:
            response = self._client.chat.completions.create(model=model, messages=messages)
        except openai.APIError as error:
            if getattr(error, "status_code", None) in (400, 413):
                raise Refused(error.message) from None
            raise SystemExit(f"No figures: {self._endpoint} failed. {error.message}") from None
        self._known[key] = reply = response.choices[0].message.content or ""
        with self._replies.open("a", encoding="utf-8") as file:
            print(json.dumps([key, reply]), file=file)
        return reply


class Refused(Exception):
    """The endpoint found fault with a request."""
