"""Answers in words, such as "yes" or "strongly agree", as numbers in their scale's order."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from recsys.reading.formats.header import HOLES

LEAST_SHARE = 0.8
"""A column is on a scale if this share of its answers are. Any other answer is then refused."""
_MOST_ANSWERS = 40
_NO_ANSWER = re.compile(
    r"(i )?(do ?n[o']?t know|prefer not to (say|answer))|not (applicable|sure)|unsure"
    r"|no (answer|opinion|response)|refused|skipped|abstain(ed)?"
)
_NUMBERED = re.compile(r"\(?(\d\d?)\)?(?: ?[-–=:.] ?| )(\D+)|(\D+) \((\d\d?)\)")
_DEGREES = (
    *("(slightly|a little|mildly) ", "(somewhat|moderately|fairly|rather|partly|tend to) ", ""),
    *("mostly ", "(strongly|very|highly) ", "(extremely|completely|totally|very strongly) "),
)
_OPPOSITES = (
    *("disagree agree", "(dis|un)satisfied satisfied", "unlikely likely", "dislike like"),
    *("unimportant important", "inaccurate accurate", "disapprove approve", "difficult easy"),
    *("oppose (support|favou?r)", "unhappy happy", "uncomfortable comfortable"),
)


@dataclass(frozen=True)
class AnswerScale:
    steps: tuple[str, ...]
    """A pattern for each answer, from the lowest."""
    mirrored: bool = False
    """Whether each answer has an opposite, which counts as a step even if nobody gave it."""

    def step(self, answer: str) -> int | None:
        return next((at for at, step in enumerate(self.steps) if re.fullmatch(step, answer)), None)

    def numbers(self, answers: Collection[str]) -> dict[str, int]:
        """Each answer's number. The steps that are in use count from 1, but no and yes from 0."""
        steps = {answer: at for answer in answers if (at := self.step(answer)) is not None}
        used = {*steps.values()}
        if self.mirrored:
            used |= {len(self.steps) - 1 - at for at in used}
        if figures := [int(answer) for answer in answers if answer.isdecimal()]:
            # Beside numbers, words can only be the two ends of a scale that starts at 1.
            if len(used) != 2 or min(figures) != 2 or self is YES_NO:
                return {}
            return {a: 1 if at == min(used) else max(figures) + 1 for a, at in steps.items()}
        first = int(self is not YES_NO)
        return {answer: first + sorted(used).index(at) for answer, at in steps.items()}


def _two_sided(low: str, high: str) -> AnswerScale:
    def side(word: str) -> list[str]:
        return [f"{degree}{word}|{word} {degree.strip()}" for degree in _DEGREES]

    middle = "neutral|undecided|neither( .* n?or .*)?"
    return AnswerScale((*side(low)[::-1], middle, *side(high)), mirrored=True)


def _one_sided(steps: str) -> AnswerScale:
    return AnswerScale(tuple(steps.split(", ")))


YES_NO = AnswerScale(("no?|false|nay", "y(es|ea)?|true"), mirrored=True)
_SCALES = (
    YES_NO,
    *(_two_sided(*pair.split()) for pair in _OPPOSITES),
    _one_sided(
        "never|none of the time, almost never|very rarely, rarely|seldom|a little of the time, "
        "occasionally, sometimes|some of the time, about half the time, fairly often, "
        "often|frequently, usually|most of the time, very (often|frequently), almost always, "
        "always|all of the time"
    ),
    _one_sided(
        "terrible|very (poor|bad), poor|bad, below average, fair|average|acceptable|ok(ay)?|neutral"
        ", above average, good, very good, excellent"
    ),
    _one_sided(
        r"not at all( \w+)?|not \w+ at all, not (very|so) \w+, a little( \w+)?|slightly( \w+)?, "
        r"somewhat( \w+)?, moderately( \w+)?|a moderate amount, quite( a bit| \w+)?|important, "
        r"very( \w+)?|a lot, extremely( \w+)?|a great deal"
    ),
    _one_sided("not at all, several days, more than half the days, nearly every day"),
    _one_sided("none, mild, moderate, severe, very severe"),
)


def answer_numbers(columns: Mapping[str, pl.Series], lone: bool) -> dict[str, dict[str, str]]:
    """For each column of text that is on a scale, each cell's number, or "NA" if it has none.

    The columns of one scale are numbered together. Unless `lone`, one column of yes and no among
    numbers is passed over, as it more likely names two groups than answers a question.
    """
    cells = {
        name: {cell: _spelled(cell) for cell in distinct}
        for name, text in columns.items()
        if len(distinct := text.drop_nulls().unique()) <= _MOST_ANSWERS
    }
    scales = {name: on for name in cells if (on := _scale_of(columns[name], cells[name]))}
    if [*scales.values()] == [YES_NO] and not lone:
        return {}
    found = {}
    for scale in {*scales.values()}:
        names = [name for name in scales if scales[name] is scale]
        if len(answers := {answer for name in names for answer in cells[name].values()}) < 2:
            continue
        numbers = scale.numbers(answers)
        for name in names:
            found[name] = {
                cell: str(numbers.get(answer, _stated(answer) or cell))
                for cell, answer in cells[name].items()
            }
    return found


@lru_cache(maxsize=1024)
def is_answer(cell: str) -> bool:
    """Whether a cell is an answer on one of the scales, or says that there is none."""
    answer = _spelled(cell)
    return bool(_NO_ANSWER.fullmatch(answer)) or any(
        on.step(_words(answer)) is not None for on in _SCALES
    )


def _spelled(cell: str) -> str:
    return " ".join(cell.lower().replace("’", "'").rstrip(".!").split()) or cell


def _scale_of(text: pl.Series, answers: dict[str, str]) -> AnswerScale | None:
    given = [(answers[cell], count) for cell, count in text.drop_nulls().value_counts().rows()]
    given = [(answer, count) for answer, count in given if _stated(answer) != "NA"]

    def fits(scale: AnswerScale) -> int:
        worded = sum(count for answer, count in given if scale.step(_words(answer)) is not None)
        return worded and worded + sum(count for answer, count in given if answer.isdecimal())

    best = max(_SCALES, key=fits)
    return best if fits(best) >= LEAST_SHARE * sum(count for _, count in given) > 0 else None


def _words(answer: str) -> str:
    numbered = _NUMBERED.fullmatch(answer)
    return (numbered[2] or numbered[3]) if numbered else answer


def _stated(answer: str) -> str | None:
    """The number in an answer such as "5 - very good", or "NA" for one such as "don't know"."""
    if answer in HOLES or _NO_ANSWER.fullmatch(_words(answer)):
        return "NA"
    numbered = _NUMBERED.fullmatch(answer)
    return (numbered[1] or numbered[4]) if numbered else None
