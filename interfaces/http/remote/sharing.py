"""Promoting records, and teams, on a running governor."""

from library_of_context.interfaces.http.remote import Remote


class RemoteSharing(Remote):
    pass
