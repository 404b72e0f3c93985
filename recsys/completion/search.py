"""Choosing one positive number by its held-out loss.

Each loss is a fit, and a good guess is usually within a step of the best. SciPy's bounded Brent
search takes half as many fits again, and up to three times as long, to reach the same error.
"""

from collections.abc import Callable


def descend(
    loss: Callable[[float], float],
    guess: float,
    *,
    step: float,
    refine: int = 0,
    most_steps: int = 10,
) -> float:
    """Multiply or divide by `step` while the loss falls; then, `refine` times, by its root."""
    best, losses = guess, {guess: loss(guess)}
    for level in range(refine + 1):
        for factor in (step, 1 / step):
            start = best
            for _ in range(1 if level else most_steps):
                trial = best * factor
                losses[trial] = loss(trial)
                if not losses[trial] < losses[best]:
                    break
                best = trial
            if best != start:
                break
        step **= 0.5
    return best
