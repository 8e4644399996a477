"""A rule for the rest of a conversation is told from a request or a remark."""

import pytest

from library_of_context.text.rules import is_rule


@pytest.mark.parametrize(
    "text",
    [
        "Thanks. Never push to main.",
        "Some notes:\n- don't touch the lock file",
        "Stop adding comments.",
        "The vendor folder is off-limits.",
        "Ab jetzt bitte nur noch auf Deutsch antworten.",
        "Ne modifie jamais les migrations.",
        "Nunca borres los tests.",
        "Никогда не меняй схему.",
        "从现在开始用中文回答。",
        "これからは敬語で答えてください。",
    ],
)
def test_a_rule(text):
    assert is_rule(text)


@pytest.mark.parametrize(
    "text",
    [
        "Never mind, go on.",
        "I don't know. It always worked before.",
        "Don't worry about it.",
        "Open the file that is called sempre.py.",
        "Das hat noch nie funktioniert.",
        "Je ne sais pas.",
        "请读取这个文件。",
    ],
)
def test_no_rule(text):
    assert not is_rule(text)
