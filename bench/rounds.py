"""Times several engines on one model in turn, so that a change in the machine hits them alike."""

from collections.abc import Sequence
from typing import Protocol

from bench.results import OURS, Entry

FEWEST_ROUNDS = 3
MOST_RUNS = 1000
BUDGETS_FOR_ONE_SAMPLE = 4
LONG_CALL_MS = 2000  # from here on, a first call is as good a sample as a later one


class Contender(Protocol):
    entry: Entry
    call_ms: float

    def time_round(self, runs: int) -> None: ...


def interleave(contenders: Sequence[Contender], rounds: int, budget_s: float) -> None:
    """Each contender's timed calls take about `budget_s` in all, unless three calls take longer.

    A peer whose first call took several budgets is not called again: that call is its only sample.
    """
    budget_ms, racing = 1e3 * budget_s, []
    for contender in contenders:
        if contender.entry.failure:
            continue
        is_slow = contender.call_ms > max(LONG_CALL_MS, BUDGETS_FOR_ONE_SAMPLE * budget_ms)
        if is_slow and contender.entry.engine != OURS:
            contender.entry.add_round(contender.call_ms, contender.call_ms, 1)
        else:
            racing.append(contender)
    for number in range(rounds):
        for contender in reversed(racing) if number % 2 else racing:  # nobody always goes first
            is_spent = number >= FEWEST_ROUNDS and (number + 1) * contender.call_ms > budget_ms
            if not contender.entry.failure and not is_spent:
                runs = round(budget_ms / rounds / contender.call_ms)
                contender.time_round(min(max(1, runs), MOST_RUNS))
