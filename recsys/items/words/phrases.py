"""Cutting a request into its phrases and the words of grammar between them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from recsys.items.words.english import FILLER, QUALIFIERS, TOKEN, folded, standardised
from recsys.items.words.periods import period_at
from recsys.items.words.vocabulary import COMMON_TERM, Concept, Lexicon

LONGEST_PHRASE, LONGEST_TITLE = 5, 12
"""Both are counted in words."""
Titled = Callable[[str], Concept | None]

_DISLIKE = (
    r"(?:dont|doesnt|didnt|(?:do|does|did) not) (?:really )?(?:like|love|enjoy|want)|hate[sd]?"
    r"|dislike[sd]?|loathes?|detests?|(?:cant|cannot) (?:stand|bear)"
)
_COMPANY = (
    r"(?:my|our) (?:wife|husband|partner|(?:boy|girl)?friends?|mum|mom|mother|dad|father|parents"
    r"|son|daughter|brother|sister)"
)
ROLES = {
    # The commas of "no war, horror or crime" do not end the "no".
    "or": r"(?:, )?or|,(?=(?: \w+(?: \w+)? ,)* \w+(?: ,)? n?or )",
    "stop": r"[,;.!?]|but|yet|though|although|however|(?:as|so) long as|provided|providing",
    "and": r"and",
    "not": rf"{_DISLIKE}|not (?:a (?:big )?fan of|keen on|interested in)|not|none|never|nothing"
    r"|no (?:way|chance|time for)|had (?:it with|my fill of)|(?:can|could) (?:do|live) without"
    r"|no(?! [.!]|$)|nobody|nowhere|(?:ditch|drop|hold|lose|forget|spare me|cut) the"
    r"|cut(?:ting)? (?:back|down) on|(?:give|gave|given|giving) up|(?:gone|went) off|steer clear"
    r"|(?:do|does|did|is|are|was|were|wo|ca|ai|has|have|had|would|could|should|must)nt|cannot"
    r"|neither|nor|zero|avoid(?:ing)?|skip|exclude|too (?:many|much)|(?:im|am) over"
    r"|(?:leave|cut) out|(?:stay|keep) away from|rather than|instead of|fed up with|allergic to"
    r"|(?:tired|sick|bored|scared|afraid|free|enough|done) (?:of|with|from)"
    r"|(?:already )?(?:had|have|got|seen) enough|already (?:have|own|got|bought|seen|watched)",
    "except": r"except|excluding|without|minus|sans|besides|barring|other than|(?:apart|aside) from"
    r"|(?:any|anything|everything|all|whatever)(?: else| at all| genre| kind| film| movie"
    r"| colou?rs?| size| shape| style| type| brand| flavou?r| decade| year)*"
    r" but(?! without| not?\b)",
    "less": r"non|less|least|fewer|low(?: in| on)?|(?:light|easy) on"
    r"|not (?:too|very|so|overly|that|as|at all)",
    "free": r"free",
    "rejected": r"excluded|no thanks|no thank you|bores? me|sucks?|leaves? me cold"
    r"|(?:no|nope|nah|not (?:really|any ?more|today|tonight|again)|never again)(?= [.!]|$)"
    r"|(?:is|are) (?:so |too |just )?(?:out|boring|dull|awful|terrible|overrated|overdone|a no)"
    r"|(?:dont|doesnt|do not|does not) (?:do (?:it|much|anything) for|work for|appeal to|interest)"
    rf"|(?:isnt|arent|not) (?:my thing|for me)|i (?:{_DISLIKE})(?= [,;.!?]| but|$)",
    "resume": r"just|only|with|for|more|lots|plenty|want|need|prefer|i|give|show"
    r"|and (?:a|an|some|something)|so|then|maybe|perhaps|something|(?:how|what) about|lets|try",
    "like": r"like|similar to|in the (?:vein|style|spirit) of|along the lines of"
    r"|reminiscent of|reminds me of|loved|liked|enjoyed",
    "fond": r"(?:i|id|we|would|who|he|she|really|feel) (?:like|love|enjoy|adore|fancy)s?"
    r"|(?:big |huge )?fans? of|love(?= a | an )|loves|likes|enjoys|adores",
    "than": r"than",
    "titles": r"in (?:the |its |their )?titles?",
    "allowing": r"(?:dont|doesnt|do not|does not) (?:mind|hate)|no (?:problem with|objection to)"
    r"|nothing against|(?:fine|ok|okay) with",
    "allowed": r"(?:is|are) (?:fine|ok|okay|alright|allowed|no problem)",
    # These deny nothing and ask for nothing, whatever their words do elsewhere.
    "filler": r"not (?:just|only)|wouldnt (?:mind|hate|say no)|why not|or not|nothing beats"
    r"|(?:ran|run|running|im|am|were|are) (?:out of|low on)|the better"
    r"|(?:cant|cannot|never) (?:get enough|go wrong|beat|resist|wait|(?:get )?(?:tired?|bored) of)"
    r"|(?:never|not|havent|hasnt)(?: really| yet| ever)? (?:seen|watched|read|tried)"
    r"|(?:(?:dont|do not|cant|cannot) (?:know|decide|choose)|not sure|no idea)(?! about)"
    rf"|with {_COMPANY}|{_COMPANY}(?= (?:\w+nt|hates?|likes?|loves?|wants?|is|are|does|and i)\b)"
    r"|nothing like(?= an? good)|nothing (?:else|more)(?= [,;.!?]|$)",
}
"""The words of grammar, by what they do. Of two roles that match, the longer counts, and then the
earlier. Within a pattern the earlier counts, so a phrase comes before its first word."""
_GRAMMAR = {role: re.compile(rf"(?:{words})(?= |$)") for role, words in ROLES.items()}
_MINUS = re.compile(r"(?<![^ ,])-(?=[^\W\d_])")
"""A search engine's way of saying no, as in "comedy -romance"."""
_OCCASIONS = ("night", "evening", "day", "weekend")


@dataclass(frozen=True)
class Phrase:
    """Some words of a request that belong together."""

    words: str
    """They are as typed."""
    role: str | None = None
    """A word of grammar has one of the `ROLES` or is an "occasion". Most others have none."""
    concept: Concept | None = None


class _Span(NamedTuple):
    """A phrase, by the places of its first word and of the word after its last."""

    start: int
    end: int
    role: str | None = None
    concept: Concept | None = None


class Phrases:
    """The phrases of a `text`, in order. `titled` finds what is like the item with some title."""

    def __init__(self, text: str, vocabulary: Lexicon, titled: Titled) -> None:
        self._text = _MINUS.sub("non-", standardised(text))
        self._vocabulary, self._titled = vocabulary, titled
        self._tokens = [*TOKEN.finditer(self._text)]
        self._words = [folded(token[0]) for token in self._tokens]
        self._spelt = [
            word if self._grammar(at)[0] else vocabulary.respelt(word)
            for at, word in enumerate(self._words)
        ]

    def __iter__(self) -> Iterator[Phrase]:
        spans: list[_Span] = []
        at, cue = 0, None
        while at < len(self._words):
            spans.append(span := self._span(at, cue))
            at = span.end
            if not span.role:
                cue = "title" if span.concept and span.concept.kind == "item" else None
            elif cue in ("title", "like") and span.role in ("or", "and"):
                cue = "like"
            elif span.role != "filler":
                cue = span.role
            while size := self._unknown_phrase(spans):
                spans[-size:] = [_Span(spans[-size].start, at)]
        for start, end, role, concept in spans:
            typed = self._text[self._tokens[start].start() : self._tokens[end - 1].end()]
            yield Phrase(typed, role, concept)

    def _span(self, at: int, cue: str | None) -> _Span:
        """Return the longest phrase that starts here. `cue` is the role of the one before."""
        size, role = self._grammar(at)
        period = period_at(" ".join(self._words[at:]), self._vocabulary)
        readings = [_Span(at, at + size, role)]
        readings += [_Span(at, at + size, None, what) for size, what in (period, self._term(at))]
        span = max(readings, key=lambda reading: reading.end)
        if title := self._title(at, cue, span):
            return title
        size, following = self._grammar(at + 1)
        if not role and following == "titles":
            return _Span(at, at + 1 + size, None, self._vocabulary.in_titles(self._words[at]))
        return span

    def _unknown_phrase(self, spans: list[_Span]) -> int:
        """Return how many of the last `spans` are one phrase that the catalogue lacks, or 0.

        So "coming of age" is not about age, "new wave" is not new, and "Tom Cruise" is no cruise.
        """
        size = 3 if len(spans) > 2 and self._words[spans[-2].start : spans[-2].end] == ["of"] else 2
        if len(spans) < size or spans[-size].role or spans[-1].role:
            return 0
        first, last = spans[-size], spans[-1]
        known = [concept for concept in (first.concept, last.concept) if concept]
        if any(concept.kind in ("genre", "item") for concept in known):
            return 0
        if size == 3:
            return 0 if first.concept else 3
        is_name = all(self._tokens[at][0].istitle() for at in (first.end - 1, last.start))
        is_stray = first.concept and not last.concept and last.end - last.start > 1
        is_stray = is_stray and len(known[0].items) < COMMON_TERM and known[0].kind == "tag"
        are_fragments = known and all(concept.fragment for concept in known)
        return 2 if (is_name and len(known) < 2) or is_stray or are_fragments else 0

    def _grammar(self, at: int) -> tuple[int, str | None]:
        rest = " ".join(self._words[at:])
        found = [
            (len(match[0].split()), role)
            for role, pattern in _GRAMMAR.items()
            if (match := pattern.match(rest))
        ]
        if found or not rest:
            return max(found, key=lambda pair: pair[0], default=(0, None))
        # The "night" of "pizza night" is an occasion, unlike that of "night light".
        if self._words[at] in _OCCASIONS and at > 0 and self._is_joint(at + 1):
            return 1, "occasion"
        uncontracted = re.split("['’]", self._tokens[at][0].lower())[0]  # as in "there's"
        return (1, "filler") if FILLER & {self._words[at], uncontracted} else (0, None)

    def _is_joint(self, at: int) -> bool:
        return at >= len(self._words) or self._grammar(at)[0] > 0

    def _term(self, at: int) -> tuple[int, Concept | None]:
        """Return the size of the longest phrase from here that the catalogue has, and its items."""
        words, concept = self._spelt[at : at + LONGEST_PHRASE], self._vocabulary.concept
        role = self._grammar(at)[1]
        is_open = not role or words[0] in QUALIFIERS
        for size in range(len(words), 1, -1):
            # Few tags that start with a filler are meant: "based on a book" is, and "a war" is not.
            if not is_open and (words[0] not in FILLER or size < min(3, len(self._words))):
                break
            phrase = concept(*self._words[at : at + size]) or concept(*words[:size])
            if phrase and not (phrase.fragment and FILLER & {words[0], words[size - 1]}):
                return size, phrase
        # The words of a product's name have no order here, but "fat free" cannot mean much else.
        if len(words) > 1 and (words[0] in ("non", "low") or (words[1] == "free" and not role)):
            first, second = concept(words[0]), concept(words[1])
            both = first and second and first.narrowed(second, " ".join(words[:2]))
            if both and both.kind not in ("tag", "genre"):
                return 2, both
        return (0, None) if role else (1, self._vocabulary.affirmed(words[0]))

    def _title(self, at: int, cue: str | None, otherwise: _Span) -> _Span | None:
        """Return the longest title that starts here and ends before a word of grammar.

        After "like" most words may be a title. After "not" or "I love" it takes a capital.
        """
        is_capital = self._tokens[at][0][0].isupper()
        if cue not in ("like", "than") and not (cue in ("fond", "not", "except") and is_capital):
            return None
        known = otherwise.concept
        keeps = known and (known.kind == "genre" or cue in ("not", "except"))
        for end in range(min(at + LONGEST_TITLE, len(self._words)), at, -1):
            if (keeps and end <= otherwise.end) or (
                not is_capital and FILLER.issuperset(self._words[at:end])  # as in "like it"
            ):
                return None
            typed = [token[0] for token in self._tokens[at:end]]
            is_whole = self._is_joint(end) and typed[-1][0].isalnum()
            if is_whole and (item := self._titled(" ".join(typed))):
                return _Span(at, end, None, item)
        return None
