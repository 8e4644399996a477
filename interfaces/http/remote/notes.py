"""Notes and their corrections, on a running governor."""

from library_of_context.interfaces.http.remote import Remote


class RemoteNotes(Remote):
    pass
