"""What steps do to one row, written down as a graph of ONNX operators.

A `Tensor` takes arithmetic as an array does, and adds a node for each operation. Numbers are
float64, and one number is a vector of one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partialmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from leadline.core.errors import InputError
from leadline.core.records import Array, Record

FLOAT, INT64, DOUBLE = 1, 7, 11  # as ONNX numbers its types


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


class Tensor:
    __array_ufunc__ = None  # so that an array on the left leaves the operation to us

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def apply(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.node(operator, self, *others, **attributes)

    def _with_number(self, operator: str, is_second: bool, other: Any) -> Tensor:
        other = other if isinstance(other, Tensor) else np.asarray(other, float)
        return self.graph.node(operator, *((other, self) if is_second else (self, other)))

    __add__ = __radd__ = partialmethod(_with_number, "Add", False)
    __mul__ = __rmul__ = partialmethod(_with_number, "Mul", False)
    __sub__ = partialmethod(_with_number, "Sub", False)
    __rsub__ = partialmethod(_with_number, "Sub", True)
    __truediv__ = partialmethod(_with_number, "Div", False)
    __rtruediv__ = partialmethod(_with_number, "Div", True)
    __matmul__ = partialmethod(_with_number, "MatMul", False)
    __lt__ = partialmethod(_with_number, "Less", False)
    __le__ = partialmethod(_with_number, "LessOrEqual", False)
    __gt__ = partialmethod(_with_number, "Greater", False)
    __ge__ = partialmethod(_with_number, "GreaterOrEqual", False)
    equals = partialmethod(_with_number, "Equal", False)
    at_least = partialmethod(_with_number, "Max", False)
    at_most = partialmethod(_with_number, "Min", False)
    __and__ = partialmethod(apply, "And")
    __or__ = partialmethod(apply, "Or")
    __invert__ = partialmethod(apply, "Not")
    __abs__ = partialmethod(apply, "Abs")
    isnan = partialmethod(apply, "IsNaN")
    sqrt = partialmethod(apply, "Sqrt")
    exp = partialmethod(apply, "Exp")
    log = partialmethod(apply, "Log")
    sin = partialmethod(apply, "Sin")
    sign = partialmethod(apply, "Sign")
    argmin = partialmethod(apply, "ArgMin")
    as_number = partialmethod(apply, "Cast", to=DOUBLE)
    as_index = partialmethod(apply, "Cast", to=INT64)

    def __getitem__(self, places: Any) -> Tensor:
        return self.apply("Gather", places if isinstance(places, Tensor) else np.int64(places))

    def reshape(self, *shape: int) -> Tensor:
        return self.apply("Reshape", np.array(shape, np.int64))

    def _reduced(self, operator: str, axis: int | None = None) -> Tensor:
        if axis is None:
            return self.apply(operator)
        return self.apply(operator, np.array([axis], np.int64), keepdims=0)

    sum = partialmethod(_reduced, "ReduceSum")
    mean = partialmethod(_reduced, "ReduceMean")
    max = partialmethod(_reduced, "ReduceMax")
    min = partialmethod(_reduced, "ReduceMin")

    def clip(self, low: Any, high: Any) -> Tensor:
        return self.at_least(low).at_most(high)

    def in_single_precision(self) -> Tensor:
        return self.apply("Cast", to=FLOAT).as_number()

    def where(self, chosen: Any, otherwise: Any) -> Tensor:
        """Of a condition: `chosen` where it holds."""
        both = (v if isinstance(v, Tensor) else np.asarray(v, float) for v in (chosen, otherwise))
        return self.apply("Where", *both)

    def is_among(self, choices: Sequence[Sequence[float]]) -> Tensor:
        """Whether each element is one of its own `choices`."""
        table = np.full((len(choices), max(1, *map(len, choices))), np.nan)
        for row, own in zip(table, choices, strict=True):
            row[: len(own)] = own
        return self.reshape(-1, 1).equals(table).as_number().sum(1) > 0


class Graph:
    """Its input `state` has what the row before left. At a run's start it is all zeros.

    A text sensor is given as the place of its label among its `labels`.
    """

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[str, Array] = {}
        self.labels: dict[str, list[str]] = {}
        self.state_size, self._state = 1, Tensor(self, "state")
        self._kept: dict[str, Any] = {"has begun": np.ones(1)}
        self.is_first = self._state[[0]].equals(0)

    def constant(self, value: ArrayLike) -> Tensor:
        self.constants[name := f"constant_{len(self.constants)}"] = np.asarray(value)
        return Tensor(self, name)

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        names = [(own if isinstance(own, Tensor) else self.constant(own)).name for own in inputs]
        self.nodes.append(Node(operator, names, f"{operator}_{len(self.nodes)}", attributes))
        return Tensor(self, self.nodes[-1].output)

    def joined(self, parts: Iterable[Any]) -> Tensor:
        return self.node("Concat", *parts, axis=0)

    def remembered(self, at_start: Any, *shape: int) -> Tensor:
        """What the row before gave to `remember`."""
        start, self.state_size = self.state_size, self.state_size + int(np.prod(shape))
        stored = self._state.apply("Slice", *np.array([[start], [self.state_size]], np.int64))
        value = self.is_first.where(at_start, stored.reshape(*shape) if shape[1:] else stored)
        self._kept[value.name] = None
        return value

    def remember(self, before: Tensor, after: Tensor) -> Tensor:
        """Keep `after` for the next row, in the place of `before`."""
        self._kept[before.name] = after.reshape(-1)
        return after

    def next_state(self) -> Tensor:
        return self.joined(self._kept.values())


@dataclass(frozen=True)
class Named:
    """A vector whose elements have names."""

    names: tuple[str, ...]
    values: Tensor

    def take(self, names: Iterable[str]) -> Tensor:
        places = {name: place for place, name in enumerate(self.names)}
        names = tuple(names)
        return self.values if names == self.names else self.values[[places[n] for n in names]]

    def joined(self, *others: Named) -> Named:
        """A name that comes again means its last element."""
        names = tuple(name for own in (self, *others) for name in own.names)
        return Named(names, self.values.graph.joined(own.values for own in (self, *others)))


@dataclass(frozen=True)
class GraphRow:
    """As a `Log` of one row. `marks` are the results that each sensor has, as 0 or 1."""

    channels: Named
    time: Tensor
    is_repeated: Tensor
    results: dict[str, Tensor] = field(default_factory=dict)
    marks: dict[str, Named] = field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        return self.time.graph

    def with_channels(self, names: Iterable[str], values: Tensor) -> GraphRow:
        return replace(self, channels=Named(tuple(names), values))

    def with_results(self, **results: Tensor) -> GraphRow:
        return replace(self, results=self.results | results)


def not_exportable(record: Record) -> InputError:
    return InputError(
        f"The model cannot be exported, because its step {record.saved_as!r} has no ONNX form. "
        "The default model of `train` can be exported."
    )
