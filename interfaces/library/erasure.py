"""Forgetting for good."""

from library_of_context.interfaces.library.wing import Wing


class Erasure(Wing):
    pass
