"""What a run leaves."""

import html
import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from swingup import _native
from swingup._native import Policy


@dataclass(frozen=True)
class Score:
    """A greedy policy's mean return on fresh episodes."""

    mean: float
    standard_error: float | None
    """That of the mean, which takes two episodes."""
    episodes: int
    cut_episodes: int
    """The episodes that never ended, and were cut after `horizon` steps."""
    horizon: int | None
    policy_steps: int
    """The steps that the policy had been trained for."""


@dataclass(frozen=True)
class Run:
    """A run that has ended, or that a callback has stopped."""

    policy: Policy
    """The last policy."""
    best_policy: Policy
    """The policy that did best during training."""
    folder: Path | None
    finished: bool
    """Whether it reached its end."""
    score: float | None
    """The mean return of the final greedy policy on fresh episodes, if it finished."""
    last: Score | None
    """The same, with its standard error and its episodes."""
    best: Score | None
    """The score of `best_policy` on those episodes."""
    better: Literal["last", "best"] | None
    """Which of the two scored higher."""
    recent_return: float | None
    """The mean return of the last ten training episodes."""
    steps: int
    episodes: int
    updates: int
    train_seconds: float
    """Without evaluation."""
    steps_per_second: float
    eval_steps: int
    """The environment steps that evaluation took, beside `steps`."""
    eval_seconds: float
    measures: dict[str, float] = field(default_factory=dict)
    """The environment's own metrics, and in a game each agent's return."""
    _text: str = field(default="", repr=False)
    _settings: str = field(default="", repr=False)
    _metrics: str = field(default="", repr=False)

    def value(self, observation: Any) -> Any:
        """The critic's value of the greedy policy, for one observation or a batch."""
        return self.policy.value(observation)

    @cached_property
    def history(self) -> list[dict[str, float]]:
        """The lines of `metrics.jsonl`, ready for `pandas.DataFrame`, also without a folder."""
        lines = []
        for line in self._metrics.splitlines():
            # A damaged line does not stop a run either.
            with suppress(ValueError):
                lines.append(json.loads(line))
        return lines

    def __fspath__(self) -> str:
        """It stands for its folder, so `resume`, `evaluate` and the rest take it."""
        if self.folder is None:
            raise ValueError("a run with `out=False` has no folder, but only its `policy`")
        return str(self.folder)

    def _repr_html_(self) -> str:
        curves = _native.preview(self._settings, self._metrics)
        return f"<pre>{html.escape(self._text)}</pre>{curves}"
