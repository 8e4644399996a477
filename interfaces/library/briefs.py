"""The brief and handoffs."""

from library_of_context.interfaces.library.wing import Wing


class Briefs(Wing):
    pass
