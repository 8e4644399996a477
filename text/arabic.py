"""Light stems of Arabic words, which join articles, prepositions and pronouns to the word.

Snowball's stemmer is not used: its rules change between releases, and stored keywords must not.
"""

import re

LETTERS = {"ٱ": "ا", "ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه"}
"""Letters that people type in place of each other."""
DIGITS = {chr(zero + n): str(n) for zero in (0x660, 0x6F0) for n in range(10)}

_ARTICLE = re.compile("(?:[وف]?(?:[بك]?ال|لل)(?:ال)?(?=...)|ال(?=..))")
_PARTICLES = re.compile("[وف]?[بلك]?")
_STEM = re.compile("(.{3,}?)(?:ات|ون|ين|ان|ها|هما|هم|هن|كم|نا|[هتيكا]){0,4}")


def stems(word: str) -> list[str]:
    """The stems that a folded word may have.

    A first letter can mean "and", "with" or "for", or belong to the word. Only a dictionary could tell, so
    the word gets a stem for each reading.
    """
    if article := _ARTICLE.match(word):
        forms = [word[article.end() :]]
    else:
        particles = _PARTICLES.match(word)
        most = min(particles.end() if particles else 0, len(word) - 3)
        forms = [word, *(word[n + 1 :] for n in range(most))]
    return [stem[1] if (stem := _STEM.fullmatch(form)) else form for form in forms]
