"""The compiled loops that vary a list and give each taste its share. They check no bounds.

A taste is a genre that at least two of someone's favourites have. While it has less than its share
of the list, the items that serve it are pulled forward (Steck, "Calibrated recommendations", 2018).
"""

import numpy as np
from numba import float32, float64, int32, uint64

from recsys.compute.jit import bundle, inner, kernel, reads, writes
from recsys.items.kernels import SpaceArrays, similarity

_PAGE = 32
"""The discounts start afresh after this many picks, or a long list would take quadratic time."""
_SHARE, _SHARE_EACH = 0.9, 0.27
"""A taste is owed the first of these times its share of the favourites, but at most the second for
each favourite beyond one, since two may share a genre by chance."""
_FULL_PULL_ITEMS = 6
"""The pull falls with the square of the favourites beyond this many, as each then says less."""
_ALIKE, _NEAR = 0.35, 0.75
"""Where a taste's favourites are this similar, such as two slashers, not any horror film will do.
An item must then be nearly as close to them as the closest of the genre is."""


@kernel(
    *(bundle(SpaceArrays), reads(int32, 2), reads(int32, 2), reads(float64)),
    *(reads(float32, 2), reads(float32, 3), writes(float32, 2), writes(int32, 2)),
)
def choose_greedily(
    space: SpaceArrays,
    items: np.ndarray,
    titles: np.ndarray,
    penalties: np.ndarray,
    shares: np.ndarray,
    pulls: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    """Take each row's best column, discount the others, and go on while any is left.

    A pick bars the others of its title, and multiplies the rest by exp(−penalty · similarity²).
    As scores only fall, a column is compared with the picks only when it might be the best.

    `shares` and `pulls` are those of `find_tastes`, and `out` starts at -1. A column that is taken
    gets the best of the `scores` that were left, so one that was pulled forward scores no less
    than those behind it.
    """
    width, tastes = scores.shape[1], shares.shape[1]
    left, pull = np.empty(width, np.float32), np.empty(width, np.float32)
    compared, served = np.empty(width, np.int32), np.empty(tastes, np.float32)
    for row in range(len(scores)):
        served[:], left[:], penalty = 0, 1, penalties[row]
        for position in range(out.shape[1]):
            for column in range(width if position % _PAGE == 0 else 0):
                left[column] = scores[row, column] if left[column] else 0
                compared[column] = position
            pull[:] = 0
            for taste in range(tastes):
                owed = np.float32(min(shares[row, taste] * (position + 1) - served[taste] - 0.5, 1))
                for column in range(width if owed > 0 else 0):
                    pull[column] += owed * pulls[row, taste, column]
            best, best_score, plain = -1, np.float32(0), np.float32(0)
            leader = int(np.argmax(left))  # it goes first, as it rules out most of the others
            for turn in range(-1, width):
                column = leader if turn < 0 else turn
                gain = np.exp(min(pull[column], np.float32(60))) if pull[column] else np.float32(1)
                while left[column] > plain or left[column] * gain > best_score:
                    if penalty and compared[column] < position:
                        pick = items[row, out[row, compared[column]]]
                        alike = max(0.0, similarity(space, items[row, column], pick))
                        left[column] *= np.exp(-penalty * alike * alike)
                        compared[column] += 1
                        continue
                    if left[column] * gain > best_score:
                        best, best_score = column, left[column] * gain
                    plain = max(plain, left[column])
                    break
            if best < 0:
                break
            out[row, position], scores[row, best], left[best] = best, plain, 0
            for taste in range(tastes):
                served[taste] += pulls[row, taste, best] > 0
            for column in range(width):
                repeats = (titles[row, column] == titles[row, best]) & (left[column] < np.inf)
                left[column] = 0 if repeats else left[column]


@inner
def _genre_members(favourites: np.ndarray, genres: np.ndarray, members: np.ndarray) -> None:
    """List each genre's favourites after their count. Of genres with the same, the rarest stays.

    Otherwise two cartoons would be owed a share for each of their half dozen genres.
    """
    members[:] = 0
    for item in favourites:
        for genre in range(len(members) if item >= 0 else 0):
            if genres[item] >> np.uint64(genre) & np.uint64(1):
                members[genre, 0] += 1
                members[genre, members[genre, 0]] = item
    for genre in range(len(members)):
        for rarer in range(genre + 1, len(members) if members[genre, 0] > 1 else 0):
            same = True
            for at in range(members[genre, 0] + 1):
                same &= members[rarer, at] == members[genre, at]
            if same:
                members[genre, 0] = 0
                break


@kernel(
    *(bundle(SpaceArrays), reads(int32, 2), reads(int32, 2), reads(uint64), float64),
    *(writes(float32, 2), writes(float32, 3)),
)
def find_tastes(
    space: SpaceArrays,
    favourites: np.ndarray,
    items: np.ndarray,
    genres: np.ndarray,
    pull: float,
    shares: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Find each list's tastes from its row of `favourites`, in which -1 is none.

    `shares` (lists × tastes) gets the part of the list that each taste is owed. `pulls` (lists ×
    tastes × items) gets the log of what a score is multiplied by for a pick owed. Both start at 0.
    """
    members = np.empty((64, 1 + favourites.shape[1]), np.int32)
    for row in range(len(items)):
        size = 0
        for item in favourites[row]:
            size += item >= 0
        _genre_members(favourites[row], genres, members)
        for taste in range(shares.shape[1]):
            genre = 0
            for other in range(len(members)):
                genre = other if members[other, 0] >= members[genre, 0] else genre
            count, bit = members[genre, 0], np.uint64(1) << np.uint64(genre)
            if count < 2:
                break
            own, members[genre, 0] = members[genre, 1 : count + 1], 0
            shares[row, taste] = min(_SHARE * count / size, _SHARE_EACH * (count - 1))

            total = 0.0
            for at in range(count):
                total += similarity(space, own[at], own[at - 1])
            alike, closeness, closest = total > _ALIKE * count, pulls[row, taste], 0.0
            for at, item in enumerate(items[row]):
                for k in range(count if alike and item >= 0 and genres[item] & bit else 0):
                    closeness[at] += max(0.0, similarity(space, item, own[k]))
                closest = max(closest, closeness[at])
            fading = min(1.0, _FULL_PULL_ITEMS / size)
            for at, item in enumerate(items[row]):
                serves = item >= 0 and genres[item] & bit and closeness[at] >= _NEAR * closest
                pulls[row, taste, at] = pull * fading * fading if serves else 0
