"""Refusing entries whose variation float32 would round away, such as 1.7e9 ± 60.

Policies take float32 here, in Rust and in ONNX, so only the environment can remove such an offset.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from swingup._native import WrongOutput

# An entry's range must hold this many float32 values.
_LEVELS = 16
# Below this size, all that float32 loses is as small as a simulator's numerical noise.
_LARGE = 32
# A range is numerical noise too if it is below this, or in floats below this share of their size.
_NOISE, _RELATIVE_NOISE = 1e-6, 1e-13
# A range is trusted after this many episodes or steps. After those steps, it is only sampled.
_EPISODES, _STEPS = 16, 2048
_SAMPLING_PERIOD = 61


def is_unresolved(low: Any, high: Any) -> Any:
    """For each entry, whether float32 cannot resolve its range from `low` to `high`."""
    with np.errstate(all="ignore"):
        span = (high - low).astype(float)
        size = np.maximum(abs(low.astype(float)), abs(high.astype(float)))
        noise = np.maximum(_NOISE, _RELATIVE_NOISE * size) if low.dtype.kind == "f" else 0
        resolution = np.spacing(size.astype(np.float32))
        return (size >= _LARGE) & (noise < span) & (span < _LEVELS * resolution)


class PrecisionCheck:
    """Steps an environment, and raises once float32 proves too coarse for an observed entry."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.ranges: dict[str, _Range] = {}
        self.episodes = self.steps = 0
        self.next_verdict = 32

    def reset(self, seed: int | None) -> Any:
        self.episodes += 1
        result = self.env.reset(seed=seed)
        if self.steps < _STEPS:
            self._note(result)
        return result

    def step(self, action: Any) -> Any:
        self.steps += 1
        result = self.env.step(action)
        if self.steps <= _STEPS or self.steps % _SAMPLING_PERIOD == 0:
            self._note(result)
        return result

    def _note(self, result: Any) -> None:
        try:
            for path, values in _wide_arrays("observation", result[0]):
                if path not in self.ranges:
                    self.ranges[path] = _Range(values)
                self.ranges[path].add(values)
        except (TypeError, ValueError, LookupError):
            # The result is malformed, which the native module is about to explain.
            return
        if self.steps >= self.next_verdict:
            self.next_verdict *= 2
            for path, seen in self.ranges.items():
                problem = seen.judge(path)
                if problem and (self.episodes > _EPISODES or self.steps >= _STEPS):
                    raise WrongOutput(problem)


class _Range:
    """The values that each entry of an array has taken."""

    def __init__(self, first: Any) -> None:
        self.low, self.high = first.copy(), first.copy()
        self.is_rounded = np.zeros(first.shape, bool)
        self.earlier_span = np.zeros(first.shape)

    def add(self, values: Any) -> None:
        self.low, self.high = np.minimum(self.low, values), np.maximum(self.high, values)
        with np.errstate(all="ignore"):
            self.is_rounded |= values.astype(np.float32).astype(values.dtype) != values

    def judge(self, path: str) -> str | None:
        """Name an entry that float32 cannot resolve. Call it whenever the steps have doubled."""
        with np.errstate(all="ignore"):
            span = self.high - self.low
        # A range that is still growing, such as a clock's, may yet become wide enough.
        has_settled, self.earlier_span = span < 1.25 * self.earlier_span, span
        unresolved = np.argwhere(is_unresolved(self.low, self.high) & self.is_rounded & has_settled)
        if len(unresolved) == 0:
            return None
        index = tuple(unresolved[0].tolist())
        low, high = self.low[index], self.high[index]
        return (
            f"{path}{list(index) or ''} only varies from {low} to {high}, and policies take "
            f"float32, whose values there are {np.spacing(np.float32(abs(high))):g} apart; "
            f"subtract {low} from it in the environment or with Gymnasium's "
            "`TransformObservation`, or give it as float32 if its variation does not matter"
        )


def _wide_arrays(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays in `value` whose type holds numbers that float32 does not."""
    if isinstance(value, Mapping | tuple | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _wide_arrays(f"{path}[{key!r}]", part)
        return
    array = np.asarray(value)
    if array.dtype.kind in "fiu" and not np.can_cast(array.dtype, np.float32):
        yield path, array
