"""The brief and handoffs, on a running governor."""

from library_of_context.interfaces.http.remote import Remote


class RemoteBriefs(Remote):
    pass
