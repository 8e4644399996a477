"""The desk: which records a request holds, and in what form. Pure functions, with no I/O and no clock.

``append`` adds to the previous desk. When that cannot be done, ``lay`` builds a new one from what ``select``
chooses. Both work on ``steps``, which ``fit`` cuts to size and ``render`` turns into messages.
"""
