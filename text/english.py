"""English word lists for search, written without apostrophes.

Search works in other languages without them.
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
"""They are indexed like any word, and left out of a query that has others. The common words of other
languages need no list, since a term weighs less the more passages have it."""

_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, draw drew drawn, drink drank drunk,
    drive drove driven, eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown,
    forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone going goes,
    grow grew grown, hear heard, hide hid hidden, hold held, keep kept, know knew known, lose lost,
    make made, meet met, pay paid, ride rode ridden, run ran, say said, see saw seen, sell sold, send sent,
    sing sang sung, sleep slept, speak spoke spoken, spend spent, steal stole stolen, swim swam,
    take took taken, teach taught, tell told, think thought, throw threw thrown, wear wore worn, win won,
    write wrote written
"""

BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}
"""Irregular forms, which the stemmer misses. "What did she buy?" must match "I bought"."""

FIRST_PERSON = frozenset({"i", "im", "ive", "me", "my", "we", "weve", "our"})
SECOND_PERSON = frozenset({"you", "your", "youve"})
BACK_REFERENCES = frozenset(
    {"it", "that", "this", "those", "these", "them", "they", "one", "ones", "there", "he", "she", "him"}
)
REQUESTS = frozenset(
    """what when where which who whom whose why how did tell remind remember recall list name describe explain
    summarise summarize recap repeat quote find show give recommend suggest
    does is are was were has""".split()
)
"""Words by which people open a question that has no question mark."""
CONTINUATIONS = ("and ", "but ", "also ", "what about ", "how about ", "what else")

PLEASANTRIES = """
    good great nice fine perfect awesome cool alright right correct exactly got go ahead continue proceed
    keep sound look done talk soon see later help appreciate welcome day night morning goodbye sorry lot
"""
"""A statement that has only these and stop words is small talk."""
ANSWERS = "yes yeah yep no nope ok okay sure it that one both neither ja nein oui non sí sim não да нет"
"""A short text with one of these answers the question before it."""

# For questions about the past itself, such as "Where did we leave off?".
NO_SUBJECT = """
    talk discuss chat speak say tell ask mention cover decide agree conversation session know remember recall
    remind learn recap summarise summarize summary happen leave left last previous previously time earlier
    ago far recently recent lately first thing topic anything everything work give past question go let
"""
"""Words that do not say what a conversation was about."""
ANY_QUESTION = """
    idea tip advice suggestion suggest recommendation recommend thought think opinion mean sense possible
    wrong fix check explain show find try need want like make get way best next else forget wonder
"""
"""A question that has only these, as "Any ideas?" does, takes its subject from the words around it."""
PAST_MARKERS = "did was were have weve ive last previous earlier recap conversation"
LAST_TIME = "last previous leave left"
RESUMING = "continue resume pick carry"
