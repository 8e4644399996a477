"""Agents whose model writes its calls as text, and gets each result as a user's message.

Cline, SWE-agent, smolagents, ReAct prompts and many local models work this way.
"""

import re

_RESULT = re.compile(
    r"\s*(?:<(?:tool_response|tool_results?|tool_output|function_results?|observation|returncode)>"
    r"|```tool_output|(?:Call id: \S+\s+)?(?:Observation|OBSERVATION):|EXECUTION RESULT of \["
    r"|\[\w+(?: [^\n]{1,300})?\] Result:|exitcode: -?\d+ \(execution)"
)
_USERS_WORDS = re.compile(r"<(feedback|answer|user_message)>\n")
_OPENING_CHARACTERS = 600


def is_result(text: str) -> bool:
    """A result that carries the user's answer counts as the user's words."""
    return bool(_RESULT.match(text)) and not _USERS_WORDS.search(text, 0, _OPENING_CHARACTERS)
