"""The start of a word, as a term that matches its other forms in any language that inflects at the end."""

ROOT_LETTERS = 5
WILDCARD = "*"


def root(term: str) -> str | None:
    start = term[:ROOT_LETTERS]
    return start + WILDCARD if len(start) == ROOT_LETTERS and start.isalpha() else None
