"""One round of one case: a fresh worker for each backend, taking turns."""

from __future__ import annotations

import contextlib
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..contract.suite import Case
from ..failure import Failure
from ..plan.model import BackendConfig
from ..process import machine
from ..process.channel import Message
from ..results.environment import watching
from ..results.model import Conditions, Row
from . import pacing, rows
from .launcher import Launcher
from .worker import Worker


@dataclass
class _Entrant:
    """A backend's part in the round. Its row stays untouched until the whole round is over."""

    arm: BackendConfig
    row: Row
    worker: Worker | None = None
    found: Message = field(default_factory=dict)
    failure: Failure | None = None


def play_round(
    launcher: Launcher, case: Case, playing: Sequence[tuple[BackendConfig, Row]], conditions: Conditions
) -> None:
    """Add one round to each of the rows, or end a row with its failure. An interrupted round adds nothing."""
    live = [row for _, row in playing]
    turns = pacing.count_turns(live, launcher.plan.seconds, is_first_round=not live[0].rounds)
    together = len(playing) == 1 or pacing.fit_together(live, machine.free_memory())
    entrants = _play(launcher, case, playing, turns, together, conditions)
    if together and len(playing) > 1 and any(each.failure and each.failure.status == "oom" for each in entrants):
        together = False  # Each fitted when it was inspected alone, so its neighbours may be the cause.
        entrants = _play(launcher, case, playing, turns, together, conditions)
    for entrant in entrants:
        _record(entrant, together)


def _play(
    launcher: Launcher,
    case: Case,
    playing: Sequence[tuple[BackendConfig, Row]],
    turns: int,
    together: bool,
    conditions: Conditions,
) -> list[_Entrant]:
    entrants = [_Entrant(arm, row) for arm, row in playing]
    generator = random.Random()
    order = generator.sample(entrants, len(entrants))
    for group in [order] if together else [[entrant] for entrant in order]:
        with contextlib.ExitStack() as workers:
            for entrant in group:
                with _noting_failure(entrant):
                    _set_up(launcher, case, entrant, workers)
            _take_turns(group, turns, launcher.plan.seconds / turns, generator, conditions)
    return entrants


def _set_up(launcher: Launcher, case: Case, entrant: _Entrant, workers: contextlib.ExitStack) -> None:
    purpose = f"round {len(entrant.row.rounds) + 1}"
    entrant.worker, entrant.found = workers.enter_context(launcher.worker(case, entrant.arm, purpose))
    references = launcher.references(case, entrant.arm, entrant.found["precision"])
    # By the inspection's warm step: a slow first call may just be compiling.
    is_slow = (entrant.row.staged_step_s or 0.0) > pacing.SLOW_STEP_S
    window_s = None if is_slow else pacing.warm_up_window(launcher.plan.seconds)
    entrant.found |= entrant.worker.ask("warm_up", references=references.timed, window_s=window_s)


def _take_turns(
    group: Sequence[_Entrant], turns: int, seconds: float, generator: random.Random, conditions: Conditions
) -> None:
    def own_cpu_seconds() -> float:
        return time.process_time() + sum(entrant.worker.cpu_seconds() for entrant in group if entrant.worker)

    with watching(conditions, own_cpu_seconds):
        order = pacing.turn_order(group, turns, generator)
        for entrant in order:
            if entrant.worker and not entrant.failure:
                with _noting_failure(entrant):
                    entrant.worker.ask("turn", seconds=seconds)
        for entrant in order[::-1][: len(group)]:
            if entrant.worker and not entrant.failure:
                with _noting_failure(entrant):
                    entrant.found |= entrant.worker.ask("finish")


@contextlib.contextmanager
def _noting_failure(entrant: _Entrant) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        entrant.failure = failure
        if entrant.worker:
            entrant.worker.close()


def _record(entrant: _Entrant, together: bool) -> None:
    row, found = entrant.row, entrant.found
    if entrant.worker:
        rows.take_ledger(row, entrant.worker.ledger)
    if entrant.failure:
        rows.fail(row, entrant.arm, entrant.failure)
        return
    row.rounds.append(found["samples"])
    row.status, row.reason = "ok", None
    row.threads, row.numeric_flags = found["threads"], found["numeric_flags"]
    if found["device_s"] is not None:
        row.device_s.append(found["device_s"])
    row.back_to_back_rounds += not together
    row.unsettled_rounds += not found["settled"]
