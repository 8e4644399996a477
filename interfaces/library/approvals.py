"""What the owner lets checks do."""

from library_of_context.interfaces.library.wing import Wing


class Approvals(Wing):
    pass
