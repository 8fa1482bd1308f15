"""What a first look at one copy of an environment shows."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from swingup import _game, _masks, _spaces, _vector, _wrappers
from swingup._masks import Place
from swingup._refusal import Refusal
from swingup._spaces import MASK, Tree

# The name that the one agent of an environment that is no game goes by.
SOLE_AGENT = ""


def check_kind(env: Any) -> Any:
    """`env`, if it is of a kind that can be stepped."""
    if _vector.is_vector(env) or isinstance(env, gym.Env):
        return env
    if hasattr(env, "possible_agents"):
        return env
    if _game.takes_turns(env) or callable(getattr(env, "observation_space", None)):
        raise Refusal(
            "the game has no `possible_agents`; set that in its `__init__` to a list of every "
            "agent that can ever take part"
        )
    raise Refusal(
        f"{env!r} is neither a Gymnasium environment, a vector of them, nor a PettingZoo "
        "environment"
    )


class Probe:
    """The spaces of an environment, and what else it offers. It uses `env` up."""

    def __init__(self, env: Any) -> None:
        _wrappers.refuse_running_normalizers(env)
        env = _game.simultaneous(env)
        self.takes_turns = _game.takes_turns(env)
        vector = _vector.Vector(env) if _vector.is_vector(env) else None
        self.copies = vector and vector.copies
        self.is_game = not (vector or isinstance(env, gym.Env))
        self.max_steps = None if vector or self.is_game else _wrappers.time_limit(env)
        if self.is_game:
            agents = _agents_by_name(env)
            seen = {name: env.observation_space(agent) for name, agent in agents.items()}
            given = {name: env.action_space(agent) for name, agent in agents.items()}
        else:
            single = vector or env
            seen, given = {SOLE_AGENT: single.observation_space}, {SOLE_AGENT: single.action_space}
        self.observations = seen
        self.actions = {name: _spaces.actions(given[name], _whose(name)) for name in given}
        self.options = {name: _spaces.count_options(tree) for name, tree in self.actions.items()}

        def has_method(name: str) -> bool:
            return bool(vector.method(name) if vector else _wrappers.method(env, name))

        self.has_goals = not self.is_game and has_method("compute_reward")
        # Where the mask is, for each agent that gets one beside its observation.
        self.masks: dict[str, Place] = {}
        open_to_masks = [n for n in seen if self.options[n] and not _spaces.holds_mask(seen[n])]
        if open_to_masks and not self.is_game and has_method(_masks.METHOD):
            self.masks = {SOLE_AGENT: Place.METHOD}
        elif open_to_masks:
            infos = self._first_infos(vector or env)
            found = [name for name in open_to_masks if MASK in infos.get(name, ())]
            # A seat that waits for its turn may have no mask yet.
            every_seat = self.takes_turns and found
            self.masks = dict.fromkeys(open_to_masks if every_seat else found, Place.INFO)
        inside = [name for name in seen if self.options[name] and name not in open_to_masks]
        self.masked_agents = {*inside, *self.masks}
        self.state_size = _state_size(env) if self.is_game and not self.takes_turns else 0

    def describe(self, *, flatten: bool, action_masks: bool, with_state: bool = False) -> str:
        """For the native module's `Description`."""
        observations = {}
        for name, space in self.observations.items():
            tree = _spaces.observations(space, flatten=flatten, whose=_whose(name))
            if action_masks and name in self.masked_agents:
                if flatten:
                    raise Refusal("`env.flatten` needs `env.action_masks = false` here")
                tree = _spaces.with_mask(space, tree, self.options[name])
            observations[name] = tree
        if self.takes_turns:
            observations[_game.TURN] = _spaces.observations(gym.spaces.Discrete(len(self.actions)))
        if with_state:
            state = gym.spaces.Box(-np.inf, np.inf, (self.state_size,))
            observations[_game.STATE] = _spaces.observations(state)
        trees = self._join(observations), self._join(self.actions)
        return _spaces.describe(*trees, max_steps=self.max_steps, flatten=flatten)

    def _join(self, trees: dict[str, Tree]) -> Tree:
        return {"joint": list(trees.items())} if self.is_game else trees[SOLE_AGENT]

    def _first_infos(self, env: Any) -> dict[str, Any]:
        """Each agent's `info` after a reset."""
        # A fault shows again when training starts, and is then reported with its place.
        with suppress(Exception):
            result = env.reset(seed=0)
            info = env.infos if self.takes_turns else result[1]
            infos = info if self.is_game else {SOLE_AGENT: info}
            return {str(agent): own for agent, own in infos.items() if isinstance(own, Mapping)}
        return {}


def _agents_by_name(env: Any) -> dict[str, Any]:
    """PettingZoo allows ids of any type. An agent's name is the text of its id."""
    agents: dict[str, Any] = {}
    for agent in env.possible_agents:
        if str(agent) in agents:
            raise Refusal(
                f"the agents {agents[str(agent)]!r} and {agent!r} in `possible_agents` are both "
                f"called {agent}; give them ids that differ as text"
            )
        agents[str(agent)] = agent
    if not agents:
        raise Refusal("`possible_agents` is empty; list every agent that can ever take part")
    return agents


def _state_size(env: Any) -> int:
    """The numbers in a game's `state()`, or 0 if it has none, or that is an image or no array."""
    with suppress(Exception):
        env.reset(seed=0)
        state = np.asarray(env.state())
        is_image = state.dtype == np.uint8 and state.ndim > 1
        return state.size if state.dtype.kind in "biuf" and not is_image else 0
    return 0


def _whose(agent: str) -> str:
    return "the" if agent == SOLE_AGENT else f"{agent}'s"
