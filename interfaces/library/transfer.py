"""Exporting and importing."""

from library_of_context.interfaces.library.wing import Wing


class Transfer(Wing):
    pass
