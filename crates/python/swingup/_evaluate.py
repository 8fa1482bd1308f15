"""Scoring a policy."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from swingup import _native
from swingup._arguments import Trained, env_settings, load
from swingup._sources import Env


@dataclass(frozen=True)
class Evaluation:
    """How a policy did. In a game, a return is the mean over the agents.

    If they take turns, it is the policy's own, as it plays each seat against an opponent.
    """

    returns: list[float] = field(repr=False)
    mean_return: float
    deviation: float
    """The standard deviation of the returns."""
    mean_length: float
    measures: dict[str, float]
    """The environment's own metrics, and in a game each agent's return."""
    standard_error: float | None
    """That of the mean return, which takes two episodes."""
    cut_episodes: int
    """The episodes that never ended, and were cut after `horizon` steps."""
    horizon: int | None
    steps: int
    """The environment steps that it took."""
    seconds: float


def evaluate(
    policy: Trained,
    env: Env | None = None,
    *,
    episodes: int = 100,
    seed: int = 0,
    sample: bool = False,
    against: Trained | None = None,
    config: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Score a policy on fresh episodes.

    Args:
        policy: A policy, its file or a run folder.
        env: As in `train`; by default, the one that the policy was trained on.
        episodes: How many to play.
        seed: Fixes the episodes.
        sample: Whether to sample actions instead of taking the greedy ones.
        against: In a game that takes turns, the opponent, which samples its actions. By default
            it is a random player.
        config: Settings of the environment, as in {"env.max_steps": 1000}.
    """
    policy = load(policy)
    registry, settings = env_settings(env, config, policy)
    players = policy, None if against is None else load(against)
    result = Evaluation(**_native.evaluate(registry, settings, players, episodes, seed, sample))
    if result.cut_episodes:
        warnings.warn(
            f"{result.cut_episodes} of {len(result.returns)} episodes did not end, and were cut "
            f"after {result.horizon:,} steps; `env.max_steps` in `config` sets a time limit",
            stacklevel=2,
        )
    return result
