"""The process's runtimes: their options, their counters, and preparing."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from jitgemm import _native

_POLL_S = 0.01
_ORIGINS = ("database", "tuner", "neighbour", "model", "rules")
_STATES = ("estimated", "provisional", "measured", "pinned")
_WORDS = {
    "tune": ("first-call", "background", "never", "strict"),
    "effort": ("quick", "default", "exhaustive"),
    "log": ("off", "warn", "info", "debug"),
}


class _Runtimes(dict[bool, "_native.Runtime"]):
    """By whether the caller wants deterministic results. Each opens when it is first needed."""

    def __init__(self, fields: dict[str, object]) -> None:
        super().__init__()
        self.fields = fields
        self.lock = threading.Lock()

    def __missing__(self, is_deterministic: bool) -> "_native.Runtime":
        standard: dict[str, object] = {} if os.environ.get("JITGEMM_TUNE") else {"tune": "TUNE_BACKGROUND"}
        fields = standard | self.fields | ({"reproducible": "ON"} if is_deterministic else {})
        with self.lock:
            if is_deterministic not in self:
                self[is_deterministic] = _native.open(fields)
        return self[is_deterministic]


runtimes = _Runtimes({})


def _field(name: str, value: object) -> object:
    if name in _WORDS:
        if value not in _WORDS[name]:
            raise ValueError(f"{name} is {value!r}: use {', '.join(_WORDS[name])}")
        return f"{name}_{value}".upper().replace("-", "_")
    if name in ("db", "seed_db", "force"):
        if not isinstance(value, str | os.PathLike):
            raise TypeError(f"{name} is {value!r}, not a text or a path")
        return os.fsencode(value)
    if not isinstance(value, int):
        raise TypeError(f"{name} is {value!r}, not a whole number or a bool")
    if name in ("budget_ms", "workspace_limit_bytes"):
        return "NO_WORKSPACE" if name == "workspace_limit_bytes" and value == 0 else value
    return "ON" if value else "OFF"


def configure(
    *,
    db: str | os.PathLike[str] | None = None,
    seed_db: str | os.PathLike[str] | None = None,
    tune: Literal["first-call", "background", "never", "strict"] | None = None,
    effort: Literal["quick", "default", "exhaustive"] | None = None,
    budget_ms: int | None = None,
    workspace_limit_bytes: int | None = None,
    reproducible: bool | None = None,
    record_misses: bool | None = None,
    native_only: bool | None = None,
    force: str | None = None,
    log: Literal["off", "warn", "info", "debug"] | None = None,
) -> None:
    """Starts afresh with these options, which docs/api.md describes. Captured graphs stay valid.

    An option that is not given takes its JITGEMM_ variable, and then the library's default, except that `tune`
    defaults to "background". A bad option raises, and leaves the old ones in force.
    """
    global runtimes
    fresh = _Runtimes({name: _field(name, value) for name, value in locals().items() if value is not None})
    fresh[False]
    runtimes = fresh


def counters() -> dict[str, int]:
    """hits, misses, miss_us, compiles, tunes, tune_us, plans and modules, since the last `configure`."""
    counts = [_native.counters(runtime) for runtime in (runtimes[False], runtimes.get(True)) if runtime is not None]
    return {name: sum(count[name] for count in counts) for name in counts[0]}


class Choice(NamedTuple):
    """What serves one product: its sizes, and the fields of jitgemm_choice."""

    m: int
    n: int
    k: int
    batch: int
    kernel: str
    origin: str
    state: str
    time_us: float
    workspace_bytes: int
    is_final: bool


class Product(NamedTuple):
    call: "_native.Call"
    sizes: tuple[int, int, int, int]  # m, n, k and batch


class _Preparation(NamedTuple):
    waits: bool
    choices: list[Choice]


preparations: list[_Preparation] = []


@contextlib.contextmanager
def preparing(*, wait: bool = True) -> Iterator[list[Choice]]:
    """Within the block, every thread's calls are prepared before they run, as by jitgemm_prepare.

    Their problems are then tuned at once, and later calls for them neither compile nor load. With `wait`, a call
    also waits for its winner, unless it is being captured. So run a model once in this block before capturing it.
    The list that it gives fills with the distinct choices.
    """
    preparation = _Preparation(wait, [])
    preparations.append(preparation)
    try:
        yield preparation.choices
    finally:
        preparations[:] = [other for other in preparations if other is not preparation]


def prepare(
    call: "_native.Call",
    products: Sequence[Product],
    runtime: "_native.Runtime",
    stream: int,
    workspace: object,
    arrays: tuple[object, ...],
) -> None:
    """Does what the open `preparing` blocks ask, for a call that has these products."""
    waits = any(preparation.waits for preparation in preparations) and not _native.is_capturing(stream)
    while True:
        _native.prepare(call, runtime, stream, workspace, arrays)  # in first-call mode, each may be the one to tune
        choices = []
        for product in products:
            answer = _native.query(product.call, runtime, stream, workspace, arrays)
            kernel, origin, state = answer[:3]
            choices.append(Choice(*product.sizes, kernel, _ORIGINS[origin - 1], _STATES[state - 1], *answer[3:]))
        if not waits or all(choice.is_final for choice in choices):
            break
        time.sleep(_POLL_S)
    for preparation in preparations:
        preparation.choices.extend(choice for choice in choices if choice not in preparation.choices)
