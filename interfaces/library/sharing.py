"""Promoting records, and teams."""

from library_of_context.interfaces.library.wing import Wing


class Sharing(Wing):
    pass
