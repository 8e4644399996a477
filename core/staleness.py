"""The warnings that go with a current record which may no longer hold. Every view uses these words."""

CHECK_FAILED = "its check last failed, so it may no longer hold"
CHECK_FAILED_SOMEWHERE = "its check last failed in at least one project"
"""For a library-wide note, whose checks run in each namespace's own folder."""
FILE_GONE = "the file is no longer in its folder, so this may be out of date"
FILE_UNREADABLE = "the file has changed and could not be read again, so this may be out of date"


def with_warning(text: str, warning: str | None) -> str:
    """A record's label or text, followed by its warning if it has one."""
    return f"{text} [{warning}]" if warning else text


def split_warning(label: str) -> tuple[str, str | None]:
    """The inverse of ``with_warning``."""
    for warning in (CHECK_FAILED, CHECK_FAILED_SOMEWHERE, FILE_GONE, FILE_UNREADABLE):
        if label.endswith(suffix := with_warning("", warning)):
            return label.removesuffix(suffix), warning
    return label, None
