"""English words that say nothing about a subject: grammar and small talk, without apostrophes.

They are indexed like any word and left out of queries. Common words of other languages need no list,
since a term weighs less the more passages have it.
"""

_GRAMMAR = """
    a about after again all also am an and any are arent as at be because been before being between both
    but by can cannot cant could couldnt did didnt do does doesnt doing dont during each few for from had
    has have havent having he her here hers herself him himself his how i if im in into is isnt it its
    itself ive just many me might more most much must my myself no nor not of off on once only or other
    our ours out over same shall she should so some such than that the their theirs them themselves then
    there these they theyre this those through to too up us very was wasnt we were weve what when where
    which while who whom whose why will with wont would you youd youll your youre yours yourself youve
"""
_SMALL_TALK = "ah bye cheers hello hey hi hmm oh ok okay please sure thank thanks thx yeah yep yes"

STOP_WORDS = frozenset(f"{_GRAMMAR} {_SMALL_TALK}".split())
