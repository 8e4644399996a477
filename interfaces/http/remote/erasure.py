"""Forgetting for good, on a running governor."""

from library_of_context.interfaces.http.remote import Remote


class RemoteErasure(Remote):
    pass
