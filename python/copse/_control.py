"""Samples that branch on their own values. Each runs in a greenlet, and waits where it reads."""

from collections.abc import Callable
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

from ._core import Error, Expr, Graph

Result = TypeVar("Result")

MOST_WAITING = 4096


class _Sample(greenlet):
    def __init__(
        self, graph: Graph, function: Callable[[int], object], index: int, name: int
    ) -> None:
        super().__init__(function)
        self.graph = graph
        self.index = index
        self.name = name  # What the graph calls it.
        self.contexts: list[str | None] = []  # The `Scope`s and `NoGrad`s that it is in.
        self.wanted: list[Expr] = []
        self.failure: Error | None = None  # Why those could not be evaluated.

    def take_turn(self, action: Callable[..., Any], *arguments: object) -> Any:
        """Runs it until it waits or ends, within its own contexts."""
        graph = self.graph
        depth, outer_name = graph._depth(), graph._sample()
        graph.begin_sample(self.name)
        for name in self.contexts:
            graph._enter(name)
        try:
            return action(*arguments)
        finally:
            self.name, self.contexts = graph._sample(), graph._leave_to(depth)
            graph.begin_sample(outer_name)


def _current_sample(graph: Graph) -> _Sample | None:
    current = getcurrent()
    return current if isinstance(current, _Sample) and current.graph == graph else None


def wait(graph: Graph, values: list[Expr]) -> None:
    """The compiled module calls this before a read. In a sample, it returns once they have run."""
    if (sample := _current_sample(graph)) is not None and sample.parent is not None:
        sample.wanted = values
        sample.parent.switch()
        if (error := sample.failure) is not None:
            sample.failure = None
            raise error


def _evaluate(graph: Graph, samples: list[_Sample]) -> None:
    """Runs what they wait for as one batch. If that fails, only those at fault get an error."""
    try:
        graph.evaluate([value for sample in samples for value in sample.wanted])
    except Error:
        for sample in samples:
            try:
                graph.evaluate(sample.wanted)
            except Error as error:
                sample.failure = error


def for_each_sample(graph: Graph, count: int, sample: Callable[[int], Result]) -> list[Result]:
    """Calls `sample(i)` for each `i` below `count`, on this thread, and returns the results.

    One that reads a value of the graph waits there while the others carry on. Once all are waiting
    or finished, what they wait for runs as one batch, and they resume in order. If one raises, the
    others end with `GreenletExit`, and the exception reaches the caller.
    """
    if count < 0:
        raise Error(f"for_each_sample: {count} is not a number of samples")
    results: list[Any] = [None] * count
    waiting: list[_Sample] = []
    outer = _current_sample(graph)  # The calls of a nested loop count as parts of that sample.

    def run(each: _Sample, *arguments: object) -> None:
        results[each.index] = each.take_turn(each.switch, *arguments)

    graph._count_loop(1)
    try:
        started = 0
        while started < count or waiting:
            while started < count and len(waiting) < MOST_WAITING:
                name = started if outer is None else graph._sample()
                waiting.append(_Sample(graph, sample, started, name))
                run(waiting[-1], started)
                started += 1
                if waiting[-1].dead:
                    waiting.pop()
            if waiting:
                _evaluate(graph, waiting)
            for each in waiting:
                run(each)
            waiting = [each for each in waiting if not each.dead]
    finally:
        graph._count_loop(-1)
        for each in waiting:
            if each:  # It has started, and not ended.
                each.take_turn(each.throw)
    return results
