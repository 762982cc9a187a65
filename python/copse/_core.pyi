"""The compiled part of the package copse."""

from collections.abc import (
    Callable,
    Iterator,
    Mapping,
    Sequence,
    Set
)
import enum
import os
from typing import Any, overload

import numpy.typing
from numpy.typing import NDArray

import copse._tuples


def _version() -> str: ...

class Error(RuntimeError):
    """
    What Copse raises for bad input. The message starts with the op or the file at fault.
    """

class PartProfile:
    """One op as it was written, or one scope."""

    @property
    def name(self) -> str: ...

    @property
    def nodes(self) -> int: ...

    @property
    def buckets(self) -> int: ...

    @property
    def alone_unmatched(self) -> int: ...

    @property
    def alone_out_of_step(self) -> int: ...

    @property
    def flops(self) -> float: ...

    @property
    def seconds(self) -> float: ...

class PassProfile:
    """The figures of the forward passes, the backward passes, or both."""

    @property
    def kernels(self) -> int: ...

    @property
    def rows(self) -> int: ...

    @property
    def rows_histogram(self) -> list[int]: ...

    @property
    def matmul_kernels(self) -> int: ...

    @property
    def matmul_lower_bound(self) -> int: ...

    @property
    def flops(self) -> float: ...

    @property
    def gathers(self) -> int: ...

    @property
    def bytes_gathered(self) -> int: ...

    @property
    def bytes_copied(self) -> int: ...

    @property
    def peak_bytes(self) -> int: ...

    @property
    def kernel_seconds(self) -> float: ...

    @property
    def critical_path_seconds(self) -> float: ...

    @property
    def utilisation(self) -> float: ...

    @property
    def ops(self) -> list[PartProfile]: ...

    @property
    def scopes(self) -> list[PartProfile]: ...

class TimeShares:
    """Where the whole time went. The shares add up to 1."""

    @property
    def necessary(self) -> float: ...

    @property
    def recording(self) -> float: ...

    @property
    def planning(self) -> float: ...

    @property
    def small_steps(self) -> float: ...

    @property
    def idle_threads(self) -> float: ...

    @property
    def data_movement(self) -> float: ...

    @property
    def needless(self) -> float: ...

    @property
    def updates(self) -> float: ...

    @property
    def unexplained(self) -> float: ...

class TimeBound(enum.Enum):
    """What takes the most time."""

    arithmetic = 0

    memory = 1

    front_end = 2

    parallelism = 3

class Finding:
    """A reason why a run took longer than its necessary work."""

    class Cause(enum.Enum):
        """The kind of a finding."""

        shapes = 0

        weights = 1

        reads = 2

        window = 3

        policy = 4

        serial = 5

        overhead = 6

        cells = 7

        table = 8

        recomputed = 9

        kept = 10

        repeats = 11

    @property
    def cause(self) -> Finding.Cause: ...

    @property
    def cost(self) -> float: ...

    @property
    def suggestion(self) -> str: ...

    @property
    def speedup(self) -> float: ...

    @property
    def place(self) -> str: ...

    @property
    def explanation(self) -> str: ...

class Profile(PassProfile):
    """
    How much of a run's time was necessary, and what to change. It prints as a report, and a notebook shows it as a page.
    """

    class Seconds:
        """The time by the clock."""

        @property
        def record(self) -> float: ...

        @property
        def plan(self) -> float: ...

        @property
        def execute(self) -> float: ...

        def total(self) -> float:
            """The sum of the three."""

    @property
    def efficiency(self) -> float: ...

    @property
    def shares(self) -> TimeShares: ...

    @property
    def bound(self) -> TimeBound: ...

    @property
    def findings(self) -> list[Finding]: ...

    @property
    def evaluations(self) -> int: ...

    @property
    def recorded_ops(self) -> int: ...

    @property
    def repeated_ops(self) -> int: ...

    @property
    def recomputed_ops(self) -> int: ...

    @property
    def launches(self) -> int: ...

    @property
    def uploads(self) -> int: ...

    @property
    def host_kernels(self) -> int: ...

    @property
    def product_kernel(self) -> str: ...

    @property
    def share_of_peak(self) -> float: ...

    @property
    def parallelism(self) -> float: ...

    @property
    def threads_used(self) -> float: ...

    @property
    def seconds(self) -> Profile.Seconds: ...

    @property
    def estimated_seconds(self) -> float: ...

    @property
    def forward(self) -> PassProfile: ...

    @property
    def backward(self) -> PassProfile: ...

    def __repr__(self) -> str: ...

    def _repr_html_(self) -> str: ...

def to_json(profile: Profile) -> str:
    """A profile as one JSON object."""

def profile_from_json(json: str) -> Profile:
    """Reads what `to_json` wrote."""

def compare_profiles(before: Profile, after: Profile) -> str:
    """What a change did, as a report."""

def to_html(profile: Profile, *, title: str = 'Copse profile', before: Profile | None = None) -> str:
    """A page that needs no other file. With `before`, it compares the two."""

def to_chrome_trace(profile: Profile) -> str:
    """A timeline for Perfetto. It needs Profiling.trace."""

def to_dot(profile: Profile) -> str:
    """
    The graph before and after batching, for Graphviz. It needs Profiling.trace.
    """

class DType(enum.Enum):
    """The type of a value's elements."""

    float32 = 0

    float64 = 1

    int64 = 2

    boolean = 3

    float16 = 4

    bfloat16 = 5

class DeviceKind(enum.Enum):
    """Where graphs run."""

    cpu = 0

    cuda = 1

class KernelSet(enum.Enum):
    """The CPU's kernels."""

    best = 0

    avx512 = 1

    avx2 = 2

    baseline = 3

    reference = 4

class Precision(enum.Enum):
    """That of the factors of products by a weight."""

    float32 = 0

    bfloat16 = 1

class Policy(enum.Enum):
    """Which nodes run together."""

    automatic = 0

    depth = 1

    agenda = 2

    none = 3

class Profiling(enum.Enum):
    """What an executor keeps track of."""

    off = 0

    counters = 1

    trace = 2

class Executor:
    """
    Plans and runs graphs. It holds the threads and the memory that they reuse, so keep one for long.
    """

    def __init__(self, *, threads: int = 0, device: DeviceKind | str = DeviceKind.cpu, kernels: KernelSet | str = KernelSet.best, cuda_ordinal: int = 0, tf32: bool = False, policy: Policy | str = Policy.automatic, fusion: bool = True, dedup: bool = True, memory_limit: int | None = None, seed: int = 0, check_finite: bool = False, profiling: Profiling | str = Profiling.counters, precision: Precision | str = Precision.float32, reuse_plans: bool = True) -> None:
        """
        The options are those of C++'s ExecutorOptions. With 0 threads it uses every core.
        """

    @property
    def threads(self) -> int:
        """The most that it uses."""

    def profile(self) -> Profile:
        """What all its graphs and optimizers have done."""

    def reset_profile(self) -> None:
        """Starts the profile afresh, as after a warm-up."""

class Initializer:
    """Makes a parameter's first value. See `copse.init`."""

def _constant(value: float) -> Initializer:
    """Every element has that value."""

def _uniform(limit: float) -> Initializer:
    """Uniform between `-limit` and `limit`."""

def _normal(deviation: float) -> Initializer:
    """Normal around 0."""

def _glorot() -> Initializer:
    """Uniform within `sqrt(6 / (outputs + inputs))`."""

class Parameter:
    """A trainable float32 tensor and its gradient."""

    def __init__(self, name: str, value: numpy.typing.ArrayLike) -> None: ...

    @property
    def name(self) -> str:
        """Its name in a set and in files."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extents."""

    @property
    def requires_grad(self) -> bool:
        """False freezes it, for the uses that are recorded from then on."""

    @requires_grad.setter
    def requires_grad(self, arg: bool, /) -> None: ...

    def value(self) -> NDArray:
        """A copy of its value."""

    def assign(self, value: numpy.typing.ArrayLike) -> None:
        """Replaces its value by one of the same shape."""

    def grad(self) -> NDArray:
        """A dense copy of its gradient so far."""

    def zero_grad(self) -> None:
        """Empties its gradient."""

    def __repr__(self) -> str: ...

class ParameterSet:
    """A model's parameters, by name."""

    def __init__(self, seed: int = 0) -> None:
        """A parameter's first value depends on the seed and on its name."""

    @overload
    def add(self, name: str, shape: int | Sequence[int], initializer: Initializer) -> Parameter:
        """Makes a parameter, and adds it."""

    @overload
    def add(self, parameter: Parameter) -> Parameter:
        """Adds one that exists."""

    def __getitem__(self, name: str) -> Parameter: ...

    def __contains__(self, name: str) -> bool: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Parameter]: ...

    def group(self, prefix: str) -> ParameterSet:
        """The set of those whose names start with `prefix`."""

    def state(self) -> dict[str, NDArray]:
        """A copy of every value, by name."""

    def load(self, tensors: Mapping[str, numpy.typing.ArrayLike]) -> None:
        """
        Replaces every value, as from a PyTorch state dict. On any mismatch it changes nothing.
        """

    def zero_grad(self) -> None:
        """Empties every gradient."""

class Expr:
    """
    One recorded value of one sample. Nothing runs until a value is read. It keeps its graph alive.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extents, with no batch axis."""

    @property
    def dtype(self) -> DType:
        """The type of its elements."""

    @property
    def graph(self) -> Graph:
        """The graph that recorded it."""

    @property
    def requires_grad(self) -> bool:
        """Whether `backward` could reach a parameter from here."""

    def __repr__(self) -> str: ...

    @overload
    def __add__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __add__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __radd__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __radd__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __sub__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __sub__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __rsub__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __rsub__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __mul__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __mul__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __rmul__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __rmul__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __truediv__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __truediv__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __rtruediv__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __rtruediv__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __pow__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __pow__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __rpow__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __rpow__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __lt__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __lt__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __le__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __le__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __gt__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __gt__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __ge__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __ge__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __eq__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __eq__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __ne__(self, arg: Expr | float, /) -> Expr: ...

    @overload
    def __ne__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    @overload
    def __matmul__(self, arg: Expr, /) -> Expr: ...

    @overload
    def __matmul__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    def __and__(self, arg: Expr, /) -> Expr: ...

    def __or__(self, arg: Expr, /) -> Expr: ...

    def __invert__(self) -> Expr: ...

    def __neg__(self) -> Expr: ...

    def __abs__(self) -> Expr: ...

    def __hash__(self) -> int: ...

    def __getitem__(self, key: object | None) -> Expr:
        """Takes integers, slices, None, an ellipsis, and one vector of indices."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Expr]: ...

    def __rmatmul__(self, arg: Parameter | numpy.typing.NDArray[Any], /) -> Expr: ...

    __array_ufunc__: None = None

    def value(self) -> NDArray:
        """
        Runs whatever this value still needs, and copies it out. To read many, use `Graph.infer`.
        """

    def item(self) -> float:
        """The only element of `value`, as a Python number."""

    def __float__(self) -> float: ...

    def __int__(self) -> int: ...

    def __bool__(self) -> bool: ...

    def __array__(self, dtype: object = None, copy: object = None) -> numpy.typing.NDArray[Any]: ...

    def __dlpack__(self, **options: Any) -> Any: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def backward(self) -> None:
        """
        Adds the gradient of this one-element value to every parameter that it depends on.
        """

    def grad(self) -> NDArray | None:
        """
        The gradient so far of a result of `with_grad`, `retain_grad` or `Graph.parameter`, or None.
        """

    def zero_grad(self) -> None:
        """Sets that gradient to zero."""

class Graph:
    """
    Records the operations of any number of samples, and runs them as one batch. As a context manager, it gives its memory back at the end of the block.
    """

    def __init__(self, executor: Executor) -> None: ...

    def __enter__(self) -> Graph: ...

    def __exit__(self, *args) -> None: ...

    def __eq__(self, other: object | None) -> bool: ...

    def __hash__(self) -> int: ...

    def input(self, values: numpy.typing.ArrayLike) -> Expr:
        """A float32 constant. The values are copied."""

    def constant(self, values: numpy.typing.ArrayLike) -> Expr:
        """A constant of the array's dtype. All integers become int64."""

    def indices(self, values: numpy.typing.ArrayLike) -> Expr:
        """A constant of int64, as the indexing ops take."""

    def index(self, value: int) -> Expr:
        """A scalar of int64, such as a word's id or a label for a cell."""

    def full(self, shape: int | Sequence[int], value: float, dtype: DType | str = DType.float32) -> Expr:
        """A constant with `value` in every element."""

    def zeros(self, shape: int | Sequence[int], dtype: DType | str = DType.float32) -> Expr:
        """A constant of zeros."""

    @overload
    def parameter(self, value: Parameter) -> Expr:
        """A whole parameter as a value."""

    @overload
    def parameter(self, value: numpy.typing.ArrayLike) -> Expr:
        """A leaf whose gradient lasts as long as the graph. See `Expr.grad`."""

    def lookup(self, table: Parameter, rows: int | Expr | Sequence[int] | numpy.typing.ArrayLike) -> Expr:
        """One row of a table, or several. Its gradient has only those rows."""

    def evaluate(self, outputs: Sequence[Expr]) -> None:
        """
        Runs all that the outputs need as one batch, and keeps the values in between.
        """

    def infer(self, outputs: Sequence[Expr]) -> list[NDArray]:
        """
        Like `evaluate`, but reuses the memory of other values, and returns the outputs'.
        """

    def explain(self, outputs: Sequence[Expr]) -> str:
        """The steps that `evaluate` would run, as text."""

    def begin_sample(self, id: int) -> None:
        """
        Attributes what follows to a sample, which errors name and which keys dropout.
        """

    def set_random_step(self, step: int) -> None:
        """Keys dropout by `step`, in place of the executor's count of graphs."""

    def size(self) -> int:
        """The number of recorded operations."""

    def clear(self) -> None:
        """Forgets all that was recorded, and makes its values stale."""

    def release(self) -> None:
        """Like `clear`, but random numbers go on as they were."""

    def _count_loop(self, arg: int, /) -> None: ...

    def _sample(self) -> int: ...

    def _depth(self) -> int: ...

    def _enter(self, name: str | None) -> None: ...

    def _leave_to(self, arg: int, /) -> list[str | None]: ...

class StoreStats:
    """What a `ValueStore` has done, and holds now."""

    @property
    def hits(self) -> int: ...

    @property
    def misses(self) -> int: ...

    @property
    def evictions(self) -> int: ...

    @property
    def invalidations(self) -> int: ...

    @property
    def values(self) -> int: ...

    @property
    def bytes(self) -> int: ...

class ValueStore:
    """
    Keeps computed values under your own ids, for later graphs. No gradient flows through it.
    """

    def __init__(self, executor: Executor, capacity: int) -> None:
        """The capacity is in bytes."""

    def find(self, graph: Graph, key: int) -> Expr | None:
        """The value that was kept under `key`, or None."""

    def keep(self, key: int, value: Expr) -> Expr:
        """
        Has the graph's next evaluation keep `value`, and returns it without gradients.
        """

    def clear(self) -> None:
        """Drops all values."""

    def stats(self) -> StoreStats:
        """Its hits, misses and size."""

class Scope:
    """Within its block, what the graph records is profiled under a name."""

    def __init__(self, graph: Graph, name: str) -> None: ...

    def __enter__(self) -> None: ...

    def __exit__(self, *args) -> None: ...

class NoGrad:
    """Within its block, what the graph records is cut off from gradients."""

    def __init__(self, graph: Graph) -> None: ...

    def __enter__(self) -> None: ...

    def __exit__(self, *args) -> None: ...

class Reduction(enum.Enum):
    """What a loss does with its terms."""

    none = 0

    mean = 1

    sum = 2

def neg(x: Expr) -> Expr:
    """`-x`."""

def abs(x: Expr) -> Expr:
    """The absolute value."""

def sqrt(x: Expr) -> Expr:
    """The square root."""

def rsqrt(x: Expr) -> Expr:
    """`1 / sqrt(x)`."""

def exp(x: Expr) -> Expr:
    """The exponential."""

def log(x: Expr) -> Expr:
    """The natural logarithm."""

def log1p(x: Expr) -> Expr:
    """`log(1 + x)`, accurate near 0."""

def sin(x: Expr) -> Expr:
    """The sine."""

def cos(x: Expr) -> Expr:
    """The cosine."""

def tan(x: Expr) -> Expr:
    """The tangent."""

def atan(x: Expr) -> Expr:
    """The inverse tangent."""

def tanh(x: Expr) -> Expr:
    """The hyperbolic tangent."""

def sigmoid(x: Expr) -> Expr:
    """`1 / (1 + exp(-x))`."""

def relu(x: Expr) -> Expr:
    """`maximum(x, 0)`."""

def gelu(x: Expr) -> Expr:
    """`x` times the normal distribution function."""

def silu(x: Expr) -> Expr:
    """`x * sigmoid(x)`."""

def hardswish(x: Expr) -> Expr:
    """`x * clamp(x + 3, 0, 6) / 6`."""

def leaky_relu(x: Expr, slope: float = 0.01) -> Expr:
    """`x` above 0, and `slope * x` elsewhere."""

def elu(x: Expr, alpha: float = 1.0) -> Expr:
    """`x` above 0, and `alpha * (exp(x) - 1)` elsewhere."""

def softplus(x: Expr, beta: float = 1.0, threshold: float = 20.0) -> Expr:
    """`log(1 + exp(beta * x)) / beta`, or `x` beyond the threshold."""

def add(x: Expr, y: Expr | float) -> Expr:
    """`x + y`. Operands broadcast, and are promoted to one dtype."""

def sub(x: Expr | float, y: Expr | float) -> Expr:
    """`x - y`."""

def mul(x: Expr, y: Expr | float) -> Expr:
    """`x * y`."""

def div(x: Expr | float, y: Expr | float) -> Expr:
    """`x / y`, which is true division for integers too."""

def pow(x: Expr, y: Expr | float) -> Expr:
    """`x ** y`."""

def minimum(x: Expr, y: Expr | float) -> Expr:
    """The lesser of each pair. NaN wins."""

def maximum(x: Expr, y: Expr | float) -> Expr:
    """The greater of each pair. NaN wins."""

def clamp(x: Expr, low: Expr | float, high: Expr | float) -> Expr:
    """`minimum(maximum(x, low), high)`."""

def eq(x: Expr, y: Expr | float) -> Expr:
    """`x == y`, as booleans."""

def ne(x: Expr, y: Expr | float) -> Expr:
    """`x != y`, as booleans."""

def lt(x: Expr, y: Expr | float) -> Expr:
    """`x < y`, as booleans."""

def le(x: Expr, y: Expr | float) -> Expr:
    """`x <= y`, as booleans."""

def gt(x: Expr, y: Expr | float) -> Expr:
    """`x > y`, as booleans."""

def ge(x: Expr, y: Expr | float) -> Expr:
    """`x >= y`, as booleans."""

def logical_and(x: Expr, y: Expr) -> Expr:
    """True where neither is zero."""

def logical_or(x: Expr, y: Expr) -> Expr:
    """True where either is not zero."""

def logical_not(x: Expr) -> Expr:
    """True where `x` is zero."""

def where(condition: Expr, x: Expr | float, y: Expr | float) -> Expr:
    """
    `x` where the boolean condition holds, and `y` elsewhere. Both are computed.
    """

def to(x: Expr, dtype: DType | str) -> Expr:
    """`x` in another dtype."""

def dropout(x: Expr, rate: float, training: bool = True) -> Expr:
    """Zeroes each element with probability `rate`, and scales up the others."""

@overload
def sum(x: Expr, dims: int | Sequence[int] | None = None, keepdim: bool = False) -> Expr:
    """The sum over some axes, or over all."""

@overload
def sum(terms: Sequence[Expr]) -> Expr:
    """The elementwise sum of a list. All lengths batch together."""

@overload
def mean(x: Expr, dims: int | Sequence[int] | None = None, keepdim: bool = False) -> Expr:
    """The mean over some axes, or over all."""

@overload
def mean(terms: Sequence[Expr]) -> Expr:
    """The elementwise mean of a list."""

@overload
def max(x: Expr, dims: int | Sequence[int] | None = None, keepdim: bool = False) -> Expr:
    """The largest over some axes, or over all, like PyTorch's `amax`."""

@overload
def max(terms: Sequence[Expr]) -> Expr:
    """The elementwise maximum of a list."""

def min(x: Expr, dims: int | Sequence[int] | None = None, keepdim: bool = False) -> Expr:
    """The least over some axes, or over all."""

def var(x: Expr, dims: int | Sequence[int] | None = None, correction: float = 1.0, keepdim: bool = False) -> Expr:
    """The variance, divided by the count less `correction`."""

def norm(x: Expr, dims: int | Sequence[int] | None = None, keepdim: bool = False) -> Expr:
    """The Euclidean norm."""

def logsumexp(x: Expr, dims: int | Sequence[int] | None = None, keepdim: bool = False) -> Expr:
    """`log(sum(exp(x)))`, computed stably."""

def argmax(x: Expr, dim: int | None = None, keepdim: bool = False) -> Expr:
    """The position of the first largest element."""

def argmin(x: Expr, dim: int | None = None, keepdim: bool = False) -> Expr:
    """The position of the first least element."""

def row_sum(x: Expr) -> Expr:
    """The sum over axis 1, which is kept."""

def col_sum(x: Expr) -> Expr:
    """The sum over axis 0, which is kept."""

def squared_frobenius(x: Expr) -> Expr:
    """The sum of squares over the last two axes."""

def euclidean_distance(x: Expr, y: Expr, dim: int) -> Expr:
    """The norm of `x - y` along an axis, which is kept."""

def cosine_similarity(x: Expr, y: Expr, dim: int = -1, epsilon: float = 1e-08) -> Expr:
    """The cosine of the angle between vectors along an axis."""

@overload
def softmax(x: Expr, dim: int = -1) -> Expr:
    """The softmax along an axis."""

@overload
def softmax(terms: Sequence[Expr]) -> list[Expr]:
    """The softmax across a list, element by element."""

def log_softmax(x: Expr, dim: int = -1) -> Expr:
    """The logarithm of the softmax, computed stably."""

def standardize(x: Expr, dims: int | Sequence[int] | None, epsilon: float) -> Expr:
    """`(x - mean) / sqrt(var + epsilon)`, with the unbiased variance."""

def layer_norm(x: Expr, normalized: int | Sequence[int], weight: Expr | None = None, bias: Expr | None = None, epsilon: float = 1e-05) -> Expr:
    """Normalises over the last axes, which have the shape `normalized`."""

def reshape(x: Expr, shape: int | Sequence[int] | None) -> Expr:
    """The same elements in another shape. One extent may be -1."""

def view(x: Expr, shape: int | Sequence[int] | None) -> Expr:
    """The same as `reshape`."""

def flatten(x: Expr, start: int = 0, end: int = -1) -> Expr:
    """Merges the axes from `start` to `end`, both included."""

def flatten_last(x: Expr, count: int) -> Expr:
    """Merges the last axes."""

def squeeze(x: Expr, dim: int) -> Expr:
    """Removes an axis if its extent is 1."""

def unsqueeze(x: Expr, dim: int) -> Expr:
    """Adds an axis of extent 1."""

def transpose(x: Expr, dim0: int, dim1: int) -> Expr:
    """Swaps two axes."""

def t(x: Expr) -> Expr:
    """Swaps the first two axes."""

def permute(x: Expr, dims: int | Sequence[int] | None) -> Expr:
    """Puts the axes in another order."""

def expand(x: Expr, shape: int | Sequence[int] | None) -> Expr:
    """Broadcasts. An extent of -1 keeps that of `x`."""

def expand_as(x: Expr, other: Expr) -> Expr:
    """Broadcasts to the shape of `other`."""

def select(x: Expr, dim: int, index: int) -> Expr:
    """One position of an axis, which is removed."""

def slice(x: Expr, dim: int, start: int, end: int, step: int = 1) -> Expr:
    """Every `step`th position of an axis, from `start` up to `end`."""

def split(x: Expr, count: int, dim: int = 0) -> list[Expr]:
    """
    Cuts an axis into `count` equal parts. Unlike PyTorch's, it takes their number.
    """

def cat(parts: Sequence[Expr], dim: int = 0) -> Expr:
    """Joins values along an axis."""

def stack(parts: Sequence[Expr], dim: int = 0) -> Expr:
    """Joins values of one shape along a new axis."""

def index_select(x: Expr, dim: int, index: Expr) -> Expr:
    """The positions of an axis that a vector of indices lists."""

def gather(x: Expr, dim: int, index: Expr) -> Expr:
    """`out[k, j] = x[index[k, j], j]`, for `dim` 0."""

def segment_sum(x: Expr, dim: int, index: Expr, size: int) -> Expr:
    """Zeros with `size` positions, and then `out[index[k]] += x[k]`."""

def segment_mean(x: Expr, dim: int, index: Expr, size: int) -> Expr:
    """The mean of each segment. An empty one gives zeros."""

def scatter_sum(x: Expr, dim: int, index: Expr, size: int) -> Expr:
    """`segment_sum` with an index for each element."""

def index_add(x: Expr, dim: int, index: Expr, source: Expr) -> Expr:
    """`x`, and then `out[index[k]] += source[k]`."""

def index_fill(x: Expr, dim: int, index: Expr, value: float) -> Expr:
    """`x`, and then `out[index[k]] = value`."""

def masked_fill(x: Expr, mask: Expr, value: float) -> Expr:
    """`value` where the mask is true, and `x` elsewhere."""

def segment_max(x: Expr, dim: int, index: Expr, size: int) -> Expr:
    """The maximum of each segment. An empty one gives zeros."""

def segment_softmax(x: Expr, dim: int, index: Expr, size: int) -> Expr:
    """The softmax among the positions of each segment."""

def masked_select(x: Expr, mask: Expr) -> Expr:
    """The elements under true entries. It evaluates the mask at once."""

def repeat_interleave(x: Expr, repeats: Expr, dim: int) -> Expr:
    """Repeats each position of an axis. It evaluates `repeats` at once."""

def one_hot(x: Expr, classes: int = -1) -> Expr:
    """
    Appends an axis that is 1 at each index. Without `classes`, it evaluates `x` at once.
    """

def to_dense(indices: Expr, values: Expr, shape: int | Sequence[int]) -> Expr:
    """A sparse tensor, with indices `[rank, entries]`, as a dense one."""

def linear(x: Expr, weight: Parameter, bias: Parameter | None = None) -> Expr:
    """
    `weight @ x + bias` along the last axis, for a weight `[outputs, inputs]`.
    """

def matmul(x: Expr, y: Expr) -> Expr:
    """`x @ y`, for vectors, matrices, or matrices along leading axes."""

def mm(x: Expr, y: Expr) -> Expr:
    """`[n, k]` times `[k, m]`."""

def bmm(x: Expr, y: Expr) -> Expr:
    """`[b, n, k]` times `[b, k, m]`."""

def dot(x: Expr, y: Expr) -> Expr:
    """The inner product of two vectors."""

def outer(x: Expr, y: Expr) -> Expr:
    """The outer product of two vectors."""

def cross(x: Expr, y: Expr, dim: int = -1) -> Expr:
    """The vector product along an axis of extent 3."""

def diag(x: Expr, offset: int = 0) -> Expr:
    """A vector as a diagonal matrix, or a matrix's diagonal as a vector."""

def inv(x: Expr) -> Expr:
    """The inverse of a matrix."""

def pinv(x: Expr, rcond: float = 1e-05) -> Expr:
    """The Moore-Penrose inverse."""

def logdet(x: Expr) -> Expr:
    """The logarithm of the determinant."""

def cholesky(x: Expr) -> Expr:
    """The lower-triangular `L` with `x = L @ t(L)`."""

def cholesky_solve(x: Expr, factor: Expr, upper: bool = False) -> Expr:
    """Solves `factor @ t(factor) @ y = x` for `y`."""

def attention(query: Expr, keys: Sequence[Expr], values: Sequence[Expr], scale: float | None = None) -> Expr:
    """Attention of one query over lists of keys and values."""

def scaled_dot_product_attention(queries: Expr, keys: Expr, values: Expr, *, heads: int = 1, mask: Expr | None = None, causal: bool = False, scale: float | None = None, dropout: float = 0.0) -> Expr:
    """
    Attention over `[n, heads * d]`. A boolean mask is true where a query may attend.
    """

@overload
def cross_entropy(logits: Expr, label: int) -> Expr:
    """`-log(softmax(logits)[label])` of a vector."""

@overload
def cross_entropy(logits: Expr, target: Expr, weight: Expr | None = None, reduction: Reduction | str = Reduction.mean, ignore_index: int = -100) -> Expr:
    """For logits `[N, C]` or `[C]`, and classes or their probabilities."""

@overload
def nll_loss(x: Expr, label: int) -> Expr:
    """`-x[label]`, for a vector of log-probabilities."""

@overload
def nll_loss(x: Expr, target: Expr, weight: Expr | None = None, reduction: Reduction | str = Reduction.mean, ignore_index: int = -100) -> Expr:
    """For log-probabilities `[N, C]` and classes `[N]`."""

def soft_nll_loss(x: Expr, y: Expr) -> Expr:
    """`-sum(x * y)` over axis 1, which is kept."""

def kl_div(x: Expr, target: Expr, reduction: Reduction | str = Reduction.mean, log_target: bool = False) -> Expr:
    """`target * (log(target) - x)`, for log-probabilities `x`."""

def mse_loss(x: Expr, target: Expr, reduction: Reduction | str = Reduction.mean) -> Expr:
    """The squared error."""

def l1_loss(x: Expr, target: Expr, reduction: Reduction | str = Reduction.mean) -> Expr:
    """The absolute error."""

def smooth_l1_loss(x: Expr, target: Expr, reduction: Reduction | str = Reduction.mean, beta: float = 1.0) -> Expr:
    """Quadratic within `beta` of the target, and linear beyond."""

def binary_cross_entropy_with_logits(x: Expr, target: Expr, pos_weight: Expr | None = None, reduction: Reduction | str = Reduction.mean) -> Expr:
    """The cross-entropy of `sigmoid(x)`, computed stably."""

def detach(x: Expr) -> Expr:
    """A leaf through which no gradient passes."""

def with_grad(x: Expr) -> Expr:
    """A leaf with a gradient of its own, for `Expr.grad`."""

def retain_grad(x: Expr) -> Expr:
    """Passes its gradient on, and keeps it for `Expr.grad`."""

def assign(x: Expr, y: Expr) -> Expr:
    """The value and the gradient of `y`, with `x` on its tape."""

def topk(x: Expr, k: int, dim: int = -1) -> copse._tuples.TopK:
    """
    The `k` largest elements along an axis and their positions, the largest first.
    """

def on_grad(x: Expr, hook: Callable[[NDArray], object]) -> Expr:
    """
    Shows `hook` the gradient of each backward pass that reaches the result.
    """

def annotate(x: Expr, text: str) -> None:
    """
    Gives a value a text, such as a word, for the pictures of a traced profile.
    """

class Linear:
    """`weight @ x + bias` along the last axis."""

    def __init__(self, parameters: ParameterSet, name: str, inputs: int, outputs: int, *, bias: bool = True) -> None:
        """Adds `name.weight` and `name.bias` to the set."""

    def __call__(self, x: Expr) -> Expr: ...

    @property
    def weight(self) -> Parameter: ...

    @property
    def bias(self) -> Parameter: ...

class Embedding:
    """
    A table of vectors, of which training updates only those that were used.
    """

    def __init__(self, parameters: ParameterSet, name: str, rows: int, width: int, initializer: Initializer | None = None) -> None:
        """Adds `name.weight` to the set."""

    @overload
    def __call__(self, graph: Graph, rows: int | Expr | Sequence[int] | numpy.typing.ArrayLike) -> Expr:
        """One row, or several."""

    @overload
    def __call__(self, rows: Expr) -> Expr:
        """The same for an int64 value, such as a cell's argument."""

    @property
    def weight(self) -> Parameter: ...

class LayerNorm:
    """`layer_norm` over the last axes, with a weight and a bias."""

    def __init__(self, parameters: ParameterSet, name: str, shape: int | Sequence[int], epsilon: float = 1e-05) -> None: ...

    def __call__(self, x: Expr) -> Expr: ...

    @property
    def weight(self) -> Parameter: ...

    @property
    def bias(self) -> Parameter: ...

class BatchNorm:
    """PyTorch's `BatchNorm1d`, over the rows that one call is given."""

    def __init__(self, parameters: ParameterSet, name: str, features: int, *, epsilon: float = 1e-05, momentum: float = 0.1) -> None: ...

    @overload
    def __call__(self, x: Expr, training: bool) -> Expr:
        """For `[rows, features]`."""

    @overload
    def __call__(self, parts: Sequence[Expr], training: bool) -> list[Expr]:
        """Over all the parts together, such as the samples of a batch."""

    @property
    def weight(self) -> Parameter: ...

    @property
    def bias(self) -> Parameter: ...

    @property
    def running_mean(self) -> Parameter: ...

    @property
    def running_var(self) -> Parameter: ...

class LstmCell:
    """One step of an LSTM, with PyTorch's parameter names."""

    def __init__(self, parameters: ParameterSet, name: str, inputs: int, hidden: int) -> None: ...

    def initial(self, graph: Graph) -> copse._tuples.LstmState:
        """A state of zeros."""

    def __call__(self, x: Expr, state: tuple[Expr, Expr]) -> copse._tuples.LstmState: ...

class GruCell:
    """One step of a GRU, with PyTorch's parameter names."""

    def __init__(self, parameters: ParameterSet, name: str, inputs: int, hidden: int) -> None: ...

    def initial(self, graph: Graph) -> Expr:
        """A state of zeros."""

    def __call__(self, x: Expr, h: Expr) -> Expr: ...

class BinaryTreeLstm:
    """For trees with inputs at the leaves, and two children elsewhere."""

    def __init__(self, parameters: ParameterSet, inputs: int, hidden: int, prefix: str = '') -> None: ...

    def leaf(self, x: Expr) -> copse._tuples.LstmState:
        """The state of a leaf."""

    def inner(self, left: tuple[Expr, Expr], right: tuple[Expr, Expr]) -> copse._tuples.LstmState:
        """The state of a node with those children."""

class ChildSumTreeLstm:
    """For trees with an input at every node, and any number of children."""

    def __init__(self, parameters: ParameterSet, inputs: int, hidden: int, prefix: str = '') -> None: ...

    def __call__(self, x: Expr, children: Sequence[tuple[Expr, Expr]]) -> copse._tuples.LstmState: ...

class Lstm:
    """An LSTM over `[steps, inputs]`, with PyTorch's parameter names."""

    def __init__(self, parameters: ParameterSet, name: str, inputs: int, hidden: int, *, layers: int = 1, bidirectional: bool = False, dropout: float = 0.0) -> None: ...

    def __call__(self, x: Expr, initial: tuple[Expr, Expr] | None = None, training: bool = False) -> tuple[Expr, copse._tuples.LstmState]:
        """Returns the outputs and the last state."""

class Gru:
    """A GRU over `[steps, inputs]`, with PyTorch's parameter names."""

    def __init__(self, parameters: ParameterSet, name: str, inputs: int, hidden: int, *, layers: int = 1, bidirectional: bool = False, dropout: float = 0.0) -> None: ...

    def __call__(self, x: Expr, initial: Expr | None = None, training: bool = False) -> tuple[Expr, Expr]:
        """Returns the outputs and the last state."""

class MultiheadAttention:
    """Attention over `[n, width]`, with PyTorch's parameter names."""

    def __init__(self, parameters: ParameterSet, name: str, width: int, heads: int, dropout: float = 0.0) -> None: ...

    def __call__(self, queries: Expr, keys: Expr | None = None, values: Expr | None = None, *, visible: Expr | None = None, causal: bool = False, training: bool = False) -> Expr:
        """
        Without keys it is self-attention. `visible` is true where a query may attend.
        """

class TransformerEncoderLayer:
    """
    Self-attention and a feed-forward block, with PyTorch's parameter names.
    """

    def __init__(self, parameters: ParameterSet, name: str, width: int, heads: int, hidden: int, *, activation: str = 'relu', norm_first: bool = False, dropout: float = 0.0, epsilon: float = 1e-05) -> None:
        """The activation is relu, gelu, silu or tanh."""

    def __call__(self, x: Expr, *, visible: Expr | None = None, causal: bool = False, training: bool = False) -> Expr: ...

class Sgd:
    """Stochastic gradient descent, as a method for `Optimizer`."""

    def __init__(self, learning_rate: float = 0.01, momentum: float = 0.0) -> None: ...

class Adagrad:
    """Adagrad, as a method for `Optimizer`."""

    def __init__(self, learning_rate: float = 0.05, epsilon: float = 1e-10) -> None: ...

class Adam:
    """
    Adam, or AdamW if there is a weight decay, as a method for `Optimizer`.
    """

    def __init__(self, learning_rate: float = 0.001, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, weight_decay: float = 0.0) -> None: ...

class Optimizer:
    """
    Updates the parameters that a set holds when it is made. What has no gradient is left alone.
    """

    def __init__(self, executor: Executor, parameters: ParameterSet, method: Sgd | Adagrad | Adam, *, clip_norm: float | None = None, l2: float = 0.0) -> None: ...

    def step(self) -> None:
        """Applies the gradients, and empties them."""

    def gradient_norm(self) -> float:
        """That of the last step's gradients, before clipping."""

    def set_learning_rate(self, rate: float) -> None:
        """For the parameters that have no rate of their own."""

    def set_group_rate(self, group: ParameterSet, rate: float) -> None:
        """Gives some parameters a rate of their own."""

    def set_rate_factor(self, factor: float) -> None:
        """Multiplies every rate, until it is set again."""

    def exclude_from_decay(self, parameter: Parameter) -> None:
        """Spares a parameter both `l2` and weight decay."""

    def state(self) -> dict[str, NDArray]:
        """The moments and the counts of steps, by name."""

    def load(self, tensors: Mapping[str, numpy.typing.ArrayLike]) -> None:
        """Restores what `state` gave."""

class KfacOptions:
    """The settings of a `Kfac`, as in C++. Change them by assigning."""

    def __init__(self) -> None: ...

    class Damping:
        """
        What is added to a factor's diagonal. It falls from `first` towards `last`.
        """

        def __init__(self, first: float, last: float) -> None: ...

        @property
        def first(self) -> float: ...

        @first.setter
        def first(self, arg: float, /) -> None: ...

        @property
        def last(self) -> float: ...

        @last.setter
        def last(self, arg: float, /) -> None: ...

    class Loss(enum.Enum):
        """Over the samples of a batch."""

        mean = 0

        sum = 1

    class Estimator(enum.Enum):
        """Whether the uses of a sample are pooled."""

        expand = 0

        reduce = 1

    class Inversion(enum.Enum):
        """How factors are inverted."""

        cholesky = 0

        eigen = 1

    @property
    def loss(self) -> KfacOptions.Loss: ...

    @loss.setter
    def loss(self, arg: KfacOptions.Loss, /) -> None: ...

    @property
    def estimator(self) -> KfacOptions.Estimator: ...

    @estimator.setter
    def estimator(self, arg: KfacOptions.Estimator, /) -> None: ...

    @property
    def decay(self) -> float: ...

    @decay.setter
    def decay(self, arg: float, /) -> None: ...

    @property
    def biases(self) -> bool: ...

    @biases.setter
    def biases(self, arg: bool, /) -> None: ...

    @property
    def per_gate(self) -> bool: ...

    @per_gate.setter
    def per_gate(self, arg: bool, /) -> None: ...

    @property
    def gates(self) -> dict[str, int]: ...

    @gates.setter
    def gates(self, arg: Mapping[str, int], /) -> None: ...

    @property
    def excluded(self) -> set[str]: ...

    @excluded.setter
    def excluded(self, arg: Set[str], /) -> None: ...

    @property
    def largest_order(self) -> int: ...

    @largest_order.setter
    def largest_order(self, arg: int, /) -> None: ...

    @property
    def input_damping(self) -> KfacOptions.Damping: ...

    @input_damping.setter
    def input_damping(self, arg: KfacOptions.Damping, /) -> None: ...

    @property
    def error_damping(self) -> KfacOptions.Damping: ...

    @error_damping.setter
    def error_damping(self, arg: KfacOptions.Damping, /) -> None: ...

    @property
    def table_damping(self) -> float: ...

    @table_damping.setter
    def table_damping(self, arg: float, /) -> None: ...

    @property
    def damping_steps(self) -> int: ...

    @damping_steps.setter
    def damping_steps(self, arg: int, /) -> None: ...

    @property
    def use_pi(self) -> bool: ...

    @use_pi.setter
    def use_pi(self, arg: bool, /) -> None: ...

    @property
    def inversion(self) -> KfacOptions.Inversion: ...

    @inversion.setter
    def inversion(self, arg: KfacOptions.Inversion, /) -> None: ...

    @property
    def first_interval(self) -> int: ...

    @first_interval.setter
    def first_interval(self, arg: int, /) -> None: ...

    @property
    def last_interval(self) -> int: ...

    @last_interval.setter
    def last_interval(self, arg: int, /) -> None: ...

    @property
    def interval_steps(self) -> int: ...

    @interval_steps.setter
    def interval_steps(self, arg: int, /) -> None: ...

    @property
    def compute_interval(self) -> int: ...

    @compute_interval.setter
    def compute_interval(self, arg: int, /) -> None: ...

    @property
    def delay(self) -> int: ...

    @delay.setter
    def delay(self, arg: int, /) -> None: ...

    @property
    def learning_rate_factor(self) -> float: ...

    @learning_rate_factor.setter
    def learning_rate_factor(self, arg: float, /) -> None: ...

    @property
    def kl_clip(self) -> float: ...

    @kl_clip.setter
    def kl_clip(self, arg: float, /) -> None: ...

    @property
    def step_clip(self) -> float: ...

    @step_clip.setter
    def step_clip(self, arg: float, /) -> None: ...

class KfacBlock:
    """A weight that is being preconditioned."""

    @property
    def weight(self) -> str: ...

    @property
    def bias(self) -> str: ...

    @property
    def uses(self) -> int: ...

    @property
    def partial(self) -> bool: ...

    @property
    def bytes(self) -> int: ...

class Kfac:
    """
    Preconditions gradients by Kronecker-factored approximate curvature, for any optimizer.
    """

    def __init__(self, executor: Executor, parameters: ParameterSet, options: KfacOptions | None = None) -> None: ...

    LEARNING_RATE: float = 0.3

    def precondition(self, samples: int, learning_rate: float) -> None:
        """
        Replaces the gradients. Call it between `backward` and the optimizer's step.
        """

    def blocks(self) -> list[KfacBlock]:
        """The weights that it has seen."""

    def state(self) -> dict[str, NDArray]:
        """All that it needs to go on."""

    def load(self, tensors: Mapping[str, numpy.typing.ArrayLike]) -> None:
        """Restores what `state` gave."""

    def inverses(self) -> dict[str, NDArray]:
        """Just the inverses in use."""

    def load_inverses(self, tensors: Mapping[str, numpy.typing.ArrayLike]) -> None:
        """Takes those of another."""

def _shuffled_order(count: int, seed: int, epoch: int) -> list[int]:
    """The numbers below `count`, in the order that C++ gives them."""

def _warm_up(step: int, steps: int) -> float:
    """Rises evenly to 1 over the first `steps`."""

def _step_decay(step: int, interval: int, factor: float = 0.1) -> float:
    """Is multiplied by `factor` after each interval."""

def _cosine_decay(step: int, steps: int, last: float = 0.0) -> float:
    """Falls from 1 to `last` along half a cosine."""

class Tree:
    """
    An ordered tree of words and labels. Children come before their parents, and the root is last.
    """

    def __init__(self) -> None: ...

    class Node:
        """An empty string means that it has no word, or no label."""

        def __init__(self, word: str = '', label: str = '') -> None: ...

        @property
        def word(self) -> str: ...

        @property
        def label(self) -> str: ...

        def __repr__(self) -> str: ...

    @staticmethod
    def from_parents(parents: Sequence[int], nodes: Sequence[Tree.Node] | None = None) -> Tree:
        """
        From each node's parent, with -1 for the root. Nodes are renumbered: see `source_index`.
        """

    def add(self, node: Tree.Node, children: Sequence[int] = ()) -> int:
        """Appends a node above some children, and returns its number."""

    def __len__(self) -> int: ...

    def __getitem__(self, node: int) -> Tree.Node: ...

    def __iter__(self) -> Iterator[Tree.Node]: ...

    def __eq__(self, other: object | None) -> bool: ...

    def root(self) -> int:
        """The number of the last node."""

    def children(self, node: int) -> list[int]:
        """The numbers of a node's children."""

    def source_index(self, node: int) -> int:
        """Its position among those given to `from_parents`, or in its sentence."""

    def depth(self) -> int:
        """The number of nodes on the longest path down."""

    def is_binary(self) -> bool:
        """
        Whether every leaf has a word, and every other node two children and no word.
        """

def binarize(tree: Tree) -> Tree:
    """A tree with the same words that `is_binary`."""

class TreeFormat(enum.Enum):
    """`automatic` goes by the content."""

    automatic = 0

    brackets = 1

    conllu = 2

    jsonl = 3

class JsonKeys:
    """Which keys of a JSON object make it a node."""

    def __init__(self, *, word: Sequence[str] = ['word'], label: Sequence[str] = ['label'], children: Sequence[str] = ['children']) -> None: ...

class _Reader:
    def __init__(self, arg0: str | os.PathLike, arg1: TreeFormat | str, arg2: JsonKeys, arg3: bool, arg4: bool, arg5: bool, /) -> None: ...

    def next(self) -> tuple[Tree | None, list[str]]: ...

    def location(self) -> str: ...

class Vocabulary:
    """Numbers distinct strings from 0, in the order that they were added."""

    def __init__(self, words: Sequence[str] = ()) -> None: ...

    @staticmethod
    def from_json(json: str, source: str = 'vocabulary') -> Vocabulary:
        """Reads a JSON array of strings."""

    def to_json(self) -> str:
        """A JSON array of strings, as C++ reads it."""

    def add(self, word: str) -> int:
        """The word's number. A new word gets the next one."""

    def find(self, word: str) -> int | None:
        """The word's number, or None."""

    def __contains__(self, word: str) -> bool: ...

    def __getitem__(self, index: int) -> str: ...

    def __len__(self) -> int: ...

def _save_checkpoint(arg0: str | os.PathLike, arg1: Mapping[str, numpy.typing.ArrayLike], arg2: Mapping[str, str], /) -> None: ...

def _load_checkpoint(arg0: str | os.PathLike, arg1: str, /) -> tuple[dict[str, NDArray], dict[str, str]]: ...

def check_writable(path: str | os.PathLike) -> None:
    """Raises now if a file could not be saved there later."""

def read_word_vectors(path: str | os.PathLike, vocabulary: Vocabulary, table: numpy.typing.ArrayLike) -> tuple[NDArray, int]:
    """
    Returns a copy of `table` with the rows that a GloVe or word2vec text file has, and their number.
    """

def extend_with_word_vectors(path: str | os.PathLike, vocabulary: Vocabulary, table: numpy.typing.ArrayLike, most_added: int | None = None) -> tuple[NDArray, int]:
    """
    The same, but it adds the file's other words to the vocabulary, and their rows to the table.
    """

class CellInputType:
    """
    The type of one input of an exported cell. An extent of -1, -2 and so on may be any number, but is the same wherever the cell's inputs have that one.
    """

    def __init__(self, shape: int | Sequence[int], dtype: DType | str = DType.float32) -> None: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> DType: ...

    def __repr__(self) -> str: ...

def _export_model(arg0: str | os.PathLike, arg1: Sequence[tuple[str, tuple[_Tracer, object, Sequence[CellInputType], tuple]]], arg2: Mapping[str, str], arg3: ParameterSet, /) -> None: ...

class _ExportedModel:
    def __init__(self, arg: str | os.PathLike, /) -> None: ...

    def cell_names(self) -> list[str]: ...

    def input_types(self, arg: str, /) -> list[CellInputType]: ...

    def parameters(self) -> ParameterSet: ...

    def metadata(self) -> dict[str, str]: ...

    def save(self, arg: str | os.PathLike, /) -> None: ...

class _Tracer:
    def __call__(self, /, *args, **kwargs):
        """Call self as a function."""

    def __get__(self, instance, owner=None, /):
        """Return an attribute of instance, which is of type owner."""

    @overload
    def __init__(self) -> None: ...

    @overload
    def __init__(self, arg0: _ExportedModel, arg1: str, arg2: bool, /) -> None: ...

    def _signatures(self) -> list: ...

def _fold(graph: Graph, tree: Tree, by_source: bool, leaf: tuple[_Tracer, dict | None], inner: tuple[_Tracer, dict | None], inputs: tuple | None, head: tuple[_Tracer, dict | None] | None, targets: tuple | None) -> list: ...
