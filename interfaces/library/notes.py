"""Notes and their corrections."""

from library_of_context.interfaces.library.wing import Wing


class Notes(Wing):
    pass
