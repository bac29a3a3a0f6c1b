"""Keeps every actor busy, and sees that each shape gets one outcome, whatever dies or hangs."""

import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from zerops_label.actors.actor import SHAPES_AT_ONCE
from zerops_label.actors.backlog import Backlog, Blame, Case
from zerops_label.actors.cluster import Cluster, joined_ray, private_ray
from zerops_label.actors.events import Events
from zerops_label.actors.fleet import Actor, Fleet
from zerops_label.actors.needs import Needs
from zerops_label.errors import UnreadableError, UsageError
from zerops_label.inputs import source_digest
from zerops_label.runs.job import Job, Outcome, Work, entry_of, record_failure
from zerops_label.settings import Settings
from zerops_label.storage import is_url
from zerops_label.storage.s3 import S3Error
from zerops_label.wording import listed

_ROUND = 0.5  # seconds between looks at the nodes and the clocks
_LATE, _LEAST_LATE = 4, 10  # times the usual, and seconds
_LOST_NODE = Blame.LOST_NODE, "Its node was lost each time that it was tried."


@dataclass(frozen=True)
class ActorOptions:
    address: str | None = None  # of a cluster to join
    most: int | None = None  # actors
    timeout: float | None = None  # seconds for one shape


def default_timeout(settings: Settings) -> float:
    """Far above what a slow processor takes."""
    return 600 if settings.is_light else 4 * 3600


def run_on_actors(
    job: Job, works: Sequence[Work], options: ActorOptions, tell: Callable[[str], None]
) -> Generator[Outcome, None, None]:
    """Yields each outcome as it comes. Closing the generator ends the actors."""
    if options.address and job.device and ":" in job.device:
        raise UsageError("A cluster assigns its own GPUs: with --address, --device is cpu or cuda.")
    ray = joined_ray(options.address, uses_s3=_uses_s3(job, works)) if options.address else private_ray()
    with ray as cluster:
        yield from _Pool(job, works, cluster, options, tell).work()


def _uses_s3(job: Job, works: Sequence[Work]) -> bool:
    return is_url(job.storage.location()) or any(is_url(entry_of(work).file) for work in works)


@dataclass(eq=False)
class _Desk:
    """What one actor holds."""

    cases: list[Case] = field(default_factory=list)  # oldest first
    since: float = 0  # when the oldest became that
    is_on_test: bool = False  # before the shape that it holds
    is_closing: bool = False  # it takes no more, and is replaced


class _Pool:
    def __init__(
        self,
        job: Job,
        works: Sequence[Work],
        cluster: Cluster,
        options: ActorOptions,
        tell: Callable[[str], None],
    ) -> None:
        self._job, self._is_private, self._tell = job, cluster.is_private, tell
        self._timeout = options.timeout or default_timeout(job.settings)
        self._backlog, self._events = Backlog(works), Events()
        most = min(len(works), options.most or len(works))
        self._fleet = Fleet(job, Needs.of(works), cluster, most, self._events, tell, self._open_desk)
        self._desks: dict[Actor, _Desk] = {}
        self._working_nodes: set[str] = set()  # that are likely to take a shape soon
        self._outcomes: deque[Outcome] = deque()
        self._seconds: deque[float] = deque(maxlen=50)  # that the latest shapes took

    def work(self) -> Generator[Outcome, None, None]:
        next_round = 0.0
        while self._backlog.open:
            if time.monotonic() >= next_round:
                self._look_round()
                next_round = time.monotonic() + _ROUND
            else:
                self._events.handle_next(max(0, next_round - time.monotonic()))
            while self._outcomes:
                yield self._outcomes.popleft()

    def _look_round(self) -> None:
        self._fleet.follow(self._backlog.open, self._backlog.waiting)
        for actor, desk in list(self._desks.items()):
            seconds = time.monotonic() - desk.since if desk.cases else 0
            if actor not in self._fleet.actors:
                self._dismiss(actor, *_LOST_NODE)
            elif desk.is_on_test and seconds > max(self._timeout, default_timeout(self._job.settings)):
                self._fail_test(actor, "it hangs")
            elif not desk.is_on_test and seconds > self._timeout:
                cause = f"It took more than {self._timeout:g} s. --timeout allows more."
                self._dismiss(actor, Blame.ERROR, cause, only_oldest=True)
            elif desk.cases and all(case.is_closed for case in desk.cases):  # others were quicker
                self._dismiss(actor)
        allowed = max(_LATE * statistics.median(self._seconds), _LEAST_LATE) if self._seconds else math.inf
        started = time.monotonic() - allowed
        late = [actor for actor, desk in self._desks.items() if desk.cases and desk.since < started]
        self._working_nodes = {actor.node.machine.id for actor in self._desks.keys() - late}
        for actor in self._desks:
            self._fill(actor)
        self._hasten_the_end(late)

    def _open_desk(self, actor: Actor) -> None:
        self._desks[actor] = _Desk()
        self._fill(actor)

    def _fill(self, actor: Actor) -> None:
        desk, node = self._desks[actor], actor.node.machine.id
        while actor in self._fleet.actors and not desk.is_closing:
            # Near the end, a shape that waits behind another would be done sooner by the next free actor.
            room = SHAPES_AT_ONCE if self._backlog.waiting >= len(self._fleet.actors) else 1
            if len(desk.cases) >= room:
                return
            if not (case := self._backlog.take(node, self._working_nodes, beside=desk.cases)):
                return
            self._hand_over(actor, case)

    def _hasten_the_end(self, late: list[Actor]) -> None:
        """An idle actor tries a late shape too, in case the other actor is what is slow. The rest leave."""
        idle = [actor for actor, desk in self._desks.items() if not desk.cases]
        for slow in late:
            for case in self._desks[slow].cases:
                if idle and case.in_flight == 1 and not (case.is_closed or case.is_large):
                    idle.sort(key=lambda actor: actor.node is not slow.node)
                    self._hand_over(idle.pop(), case)
        for actor in idle[self._backlog.open :]:
            self._dismiss(actor)

    def _hand_over(self, actor: Actor, case: Case) -> None:
        desk = self._desks[actor]
        if not desk.cases:
            desk.since = time.monotonic()
        desk.cases.append(case)
        case.tries, case.in_flight = case.tries + 1, case.in_flight + 1
        if case.may_be_last:  # no shape is set aside on the word of a broken machine
            desk.is_on_test = True
            self._await(actor, actor.handle.test.remote(), partial(self._tested, actor, case))
        else:
            self._send(actor, case)

    def _tested(self, actor: Actor, case: Case, error: str | None) -> None:
        if error:
            self._fail_test(actor, error)
        else:
            self._desks[actor].is_on_test, self._desks[actor].since = False, time.monotonic()
            self._send(actor, case)

    def _fail_test(self, actor: Actor, error: str) -> None:
        self._dismiss(actor)
        self._fleet.rest(actor.node, f"The labeller fails even on a plain ball: {error}")

    def _send(self, actor: Actor, case: Case) -> None:
        reply = actor.handle.update.remote(case.work, case.tries > 1)
        self._await(actor, reply, partial(self._answered, actor, case))

    def _await(self, actor: Actor, reference: Any, handle: Callable[[Any], None]) -> None:
        def replied(reply: Future[Any]) -> None:
            if actor not in self._desks or actor not in self._fleet.actors:
                return
            if error := reply.exception():
                self._bury(actor, error)
            else:
                handle(reply.result())

        self._events.when_done(reference, replied)

    def _answered(
        self, actor: Actor, case: Case, answer: Outcome | UnreadableError | UsageError | str
    ) -> None:
        desk, node, now = self._desks[actor], actor.node, time.monotonic()
        if case is desk.cases[0]:
            if isinstance(answer, Outcome) and answer.cost:
                self._seconds.append(now - desk.since)
            desk.since = now
        desk.cases.remove(case)
        case.in_flight -= 1
        match answer:
            case Outcome():
                self._settle(case, answer, node.machine.id)
            case UnreadableError() if not (case.is_readable or _is_readable(case)):
                self._settle(case, record_failure(self._job, case.work, str(answer)), node.machine.id)
            case UnreadableError() | S3Error() if not self._is_private:
                case.failed_on.add(node.machine.id)
                self._give_back(case, actor)
                self._fleet.count_against(node.machine.id, str(answer))
            case UnreadableError() | UsageError():
                self._give_back(case, actor)
                self._fleet.rest(node, str(answer))
            case str():
                desk.is_closing = True  # after a CUDA error, for one, the process is of no more use
                self._give_back(case, actor, Blame.ERROR, answer)
        if desk.is_closing and not desk.cases:
            self._dismiss(actor)
        else:
            self._fill(actor)

    def _settle(self, case: Case, outcome: Outcome, node: str) -> None:
        if case.is_closed:
            return
        self._backlog.close(case)
        self._outcomes.append(outcome)
        if outcome.cost:
            self._fleet.count_for(node)
            for other in case.failed_on - {node} if case.blame else ():
                self._fleet.count_against(other, "a shape that another node could label.")

    def _bury(self, actor: Actor, error: BaseException) -> None:
        from ray.exceptions import ActorUnavailableError, OutOfMemoryError

        cause = "Its actor died each time: it crashed, was killed or ran out of memory."
        if isinstance(error, OutOfMemoryError):
            cause = "The machine ran out of memory. Fewer --shards leave more for each actor."
        if self._desks[actor].is_on_test:
            self._dismiss(actor)
            self._fleet.count_against(actor.node.machine.id, "one died on a plain ball.")
        elif isinstance(error, ActorUnavailableError) or not self._fleet.is_alive(actor.node):
            self._dismiss(actor, *_LOST_NODE)
        else:
            held = listed([entry_of(case.work).id for case in self._desks[actor].cases])
            self._tell(f"An actor on {actor.node.machine.address} died while it held {held}.")
            self._dismiss(actor, Blame.DEATH, cause)

    def _dismiss(
        self, actor: Actor, blame: Blame = Blame.NONE, cause: str = "", *, only_oldest: bool = False
    ) -> None:
        self._fleet.end(actor)
        for index, case in enumerate(self._desks.pop(actor).cases):
            case.in_flight -= 1
            self._give_back(case, actor, Blame.NONE if only_oldest and index else blame, cause)

    def _give_back(self, case: Case, actor: Actor, blame: Blame = Blame.NONE, cause: str = "") -> None:
        if not (case.is_closed or self._backlog.give_back(case, blame, actor.node.machine.id)):
            self._settle(case, record_failure(self._job, case.work, cause), actor.node.machine.id)


def _is_readable(case: Case) -> bool:
    """By the driver. If so, the fault is the node's."""
    try:
        source_digest(entry_of(case.work).source)
    except OSError:
        return False
    case.is_readable = True
    return True
