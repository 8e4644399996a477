"""The fence around what hooks add to a host's context, by which it is known when it comes back."""

OPENING, CLOSING = "<library-of-context>", "</library-of-context>"


def without_injections(text: str) -> tuple[str, int]:
    """The rest of the text, and how many were taken out. A fence that is never closed is somebody's own."""
    kept, start = [], 0
    while (opening := text.find(f"{OPENING}\n", start)) >= 0 and (
        closing := text.find(CLOSING, opening)
    ) >= 0:
        kept.append(text[start : text.rfind(f"{OPENING}\n", opening, closing)])
        start = closing + len(CLOSING)
        start += text.startswith("\n", start)
    return "".join([*kept, text[start:]]), len(kept)
