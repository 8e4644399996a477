"""Exporting and importing, on a running governor."""

from library_of_context.interfaces.http.remote import Remote


class RemoteTransfer(Remote):
    pass
