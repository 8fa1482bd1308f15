"""What an environment's wrappers mean for its time limit, its scores and its policy."""

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from swingup._refusal import Refusal

# How the fields of statistics are usually named.
_STATISTIC = re.compile(r"(^|_)(mean|mu|avg|var|variance|std|sigma|scale|min|max)(_|$)", re.I)


def layers(env: Any) -> Iterator[Any]:
    """The wrappers of `env` from the outside in, and then the environment itself.

    Where a vector environment has its copies at hand, the layers of the first follow.
    """
    innermost = getattr(env, "unwrapped", env)
    while env is not innermost and env is not None:
        yield env
        own = vars(env)
        # PettingZoo's conversion to a parallel environment and Stable-Baselines3 have other names.
        env = own.get("env", own.get("aec_env", own.get("venv")))
    yield innermost
    if hasattr(innermost, "num_envs") and (copies := vars(innermost).get("envs")):
        yield from layers(copies[0])


def owner(env: Any, name: str) -> Any:
    """The outermost layer of `env` that has an attribute of its own by this name, if any has."""
    has_it = (layer for layer in layers(env) if name in vars(layer) or hasattr(type(layer), name))
    return next(has_it, None)


def method(env: Any, name: str) -> Callable[..., Any] | None:
    """A method of `env` or of one of its wrappers."""
    found = getattr(owner(env, name), name, None)
    return found if callable(found) else None


def time_limit(env: Any) -> int | None:
    """The most steps that an episode of a Gymnasium environment can have."""
    limits = [
        int(layer._max_episode_steps)
        for layer in layers(env)
        if isinstance(layer, gym.wrappers.TimeLimit)
    ]
    return min(limits, default=env.spec.max_episode_steps if env.spec else None)


def refuse_running_normalizers(env: Any) -> None:
    """Refuse a wrapper that rescales by statistics which change as it runs. It uses `env` up."""
    for wrapper in list(layers(env))[:-1]:
        # Stable-Baselines3's `VecNormalize` has another name for it.
        switch = "training" if "venv" in vars(wrapper) else "update_running_mean"
        is_frozen = not getattr(wrapper, switch, True)
        if not is_frozen and (_holds_running_moments(wrapper) or _updates_statistics(wrapper)):
            raise Refusal(
                f"drop the wrapper `{type(wrapper).__name__}`: its running statistics are not "
                "saved with the policy, so scores would be wrong and the policy would fail "
                "without it. Swingup normalises observations and rewards itself. If the wrapper's "
                f"scaling is fixed, set its `{switch}` to False"
            )


def _holds_running_moments(wrapper: Any) -> bool:
    """Whether it has the usual `RunningMeanStd`, be that Gymnasium's or another library's."""
    fields = {"mean", "var", "count"}
    return any(fields <= set(getattr(part, "__dict__", ())) for part in vars(wrapper).values())


def _updates_statistics(wrapper: Any) -> bool:
    """Whether transforming a few values changes a field that is named like a statistic."""

    def statistics() -> list[bytes]:
        named = (value for name, value in vars(wrapper).items() if _STATISTIC.search(name))
        return [np.asarray(value).tobytes() for value in named]

    # A wrapper may well fail on made-up values before its first reset, which proves nothing.
    with suppress(Exception):
        before = statistics()
        for reward in (3.0, -7.0) if before else ():
            if isinstance(wrapper, gym.ObservationWrapper):
                wrapper.observation(copy.deepcopy(wrapper.env.observation_space).sample())
            elif isinstance(wrapper, gym.RewardWrapper):
                wrapper.reward(reward)
        return statistics() != before
    return False


def with_recorded_returns(env: Any) -> Any:
    """`env`, made to report the returns that its innermost recorder counts, if it has one."""
    for layer in reversed(list(layers(env))):
        if isinstance(layer, gym.wrappers.RecordEpisodeStatistics):
            return _RecordedReturns(env, layer, lambda recorder: recorder.episode_returns)
        # Stable-Baselines3's `Monitor`.
        if hasattr(type(layer), "get_episode_rewards") and "rewards" in vars(layer):
            return _RecordedReturns(env, layer, lambda monitor: sum(monitor.rewards))
    return env


class _RecordedReturns:
    """Gives the return so far as `info["episode"]["r"]` at every step.

    The recorder's own `info` would not do: it says nothing when an outer time limit, or the loss
    of a life, ends the episode.
    """

    def __init__(self, env: Any, recorder: Any, total: Any) -> None:
        self.env = env
        self.recorder, self.total = recorder, total

    def reset(self, seed: int | None) -> Any:
        result = self.env.reset(seed=seed)
        # After the loss of a life, the recorder counts on.
        self.at_start = 0.0 + self.total(self.recorder)
        return result

    def step(self, action: Any) -> Any:
        *outcome, info = self.env.step(action)
        return *outcome, {**info, "episode": {"r": self.total(self.recorder) - self.at_start}}
