"""Imports conversations that other programs saved, as shared threads.

``files`` finds them, ``entries`` parses their JSON, a reader for each format makes turns of the entries, and
``writer`` stores the turns that are new.
"""
