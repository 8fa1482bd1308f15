"""Swingup's own environments, for any library that takes Gymnasium's or PettingZoo's."""

import json
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from swingup import _native, _spaces
from swingup._game import TURN
from swingup._spaces import MASK


def make(name: str, **settings: Any) -> Any:
    """A built-in environment as a `gymnasium.Env`, or a game as a `pettingzoo.ParallelEnv`.

    A game that takes turns is a `pettingzoo.AECEnv`.
    `settings` are those of its `[env]` section, such as `max_steps`.
    """
    ours = _native.Registry(lambda *_: None, _native.__file__)
    native = _native.BuiltIn(ours, [*settings.items(), ("name", name)])
    spec = json.loads(native.spec)
    observations, actions = (_spaces.to_gymnasium(spec[key]) for key in ("observations", "actions"))
    if isinstance(actions, dict):
        # PettingZoo is an extra.
        from swingup._aec import BuiltInTurns
        from swingup._parallel import BuiltInGame

        if observations.pop(TURN, None) is not None:
            return BuiltInTurns(name, native, observations, actions)
        return BuiltInGame(name, native, observations, actions)
    # A mask that is one of several parts stays among them.
    is_added = _spaces.holds_mask(observations) and set(observations) == {"observation", MASK}
    kind = MaskedEnv if is_added else BuiltInEnv
    env = kind(native, observations, actions)
    env.spec = EnvSpec(f"swingup/{name}", "swingup:make", kwargs={"name": name, **settings})
    return env


class BuiltInEnv(gym.Env):  # type: ignore[misc]
    """It truncates episodes at its own time limit."""

    def __init__(self, native: _native.BuiltIn, observations: Any, actions: Any) -> None:
        self._native, self.observation_space, self.action_space = native, observations, actions
        self._has_begun = False
        if native.has_goals:
            goals = native.goals
            self.compute_reward = lambda achieved, desired, _: goals(achieved, desired)[0]
            self.compute_terminated = lambda achieved, desired, _: goals(achieved, desired)[1]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._has_begun = True
        return self._native.reset(int(self.np_random.integers(2**63))), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._has_begun:
            raise gym.error.ResetNeeded("call `reset` before `step`")
        observation, [reward], terminated, truncated = self._native.step(action)
        info = dict(self._native.measures()) if terminated or truncated else {}
        return observation, reward, terminated, truncated, info


class MaskedEnv(BuiltInEnv):
    """Gives its action mask as `info["action_mask"]`, and from `action_masks()`."""

    def __init__(self, native: _native.BuiltIn, observations: Any, actions: Any) -> None:
        super().__init__(native, observations["observation"], actions)

    def action_masks(self) -> Any:
        return self._mask.astype(bool)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._take_mask(*super().reset(seed=seed))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = super().step(action)
        observation, info = self._take_mask(seen, info)
        return observation, reward, terminated, truncated, info

    def _take_mask(self, seen: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        self._mask = seen[MASK]
        return seen["observation"], {**info, MASK: self._mask}
