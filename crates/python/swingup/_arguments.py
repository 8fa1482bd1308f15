"""From the arguments that several calls share to settings."""

from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from swingup import _native, _sources
from swingup._native import Policy
from swingup._opening import Source
from swingup._sources import Env

Settings = list[tuple[str, Any]]
"""Dotted keys and their values, of which later ones win."""
Trained = Policy | str | PathLike[str]
"""A policy, its file or a run folder."""


def choose(
    env: Env | None, eval_env: Env | None = None, init: Trained | None = None
) -> tuple[_native.Registry, Settings]:
    """A registry that knows the environments, and the settings that choose them."""
    functions, settings = [], []
    first_policy = _first_policy(init)
    for section, given in (("env", env), ("eval_env", eval_env)):
        if given is None:
            continue
        name = given
        if not isinstance(given, str):
            functions.append(source := Source(_function(section, given)))
            if section == "eval_env":
                # Two functions may make environments of one class.
                source.name = f"<eval_env {source.name[1:]}"
            name = source.name
        needed = [] if first_policy is None else _required_by(first_policy, given)
        settings += [(f"{section}.{key}", value) for key, value in [*needed, ("name", name)]]
    return _sources.registry(*functions), settings


def run_settings(config: Mapping[str, Any] | None, given: Mapping[str, Any]) -> Settings:
    """`config`, and then those arguments that were `given`."""
    if given["steps"] is not None and given["episodes"] is not None:
        raise ValueError("give `steps` or `episodes`, not both")
    return [*_dotted(config), *((key, value) for key, value in given.items() if value is not None)]


def env_settings(
    env: Env | None, config: Mapping[str, Any] | None, policy: Policy | None = None
) -> tuple[_native.Registry, Settings]:
    """A registry and an `[env]` section, for a call that trains nothing."""
    registry, chosen = choose(env, init=policy)
    settings = []
    for key, value in [*_dotted(config), *chosen]:
        if not key.startswith("env."):
            subject = "a check" if policy is None else "a trained policy"
            raise ValueError(f"`{key}` means nothing to {subject}; only `env.` settings do")
        settings.append((key.removeprefix("env."), value))
    return registry, settings


def load(policy: Trained) -> Policy:
    return policy if isinstance(policy, Policy) else Policy.load(policy)


def _function(argument: str, env: Any) -> Any:
    if not callable(env):
        raise TypeError(
            f"`{argument}` is {env!r}, but must be a name or a function that makes an environment, "
            'such as `lambda: gym.make("CartPole-v1")`'
        )
    return env


def _first_policy(init: Trained | None) -> Policy | None:
    if init is None or isinstance(init, Policy):
        return init
    # Only a new run needs its file, and the native module says so if that cannot be read.
    with suppress(OSError, ValueError):
        return Policy.load(Path(init, "policy.safetensors") if Path(init).is_dir() else init)
    return None


def _required_by(policy: Policy, env: Env | None) -> Settings:
    """The `[env]` settings without which `policy` could not read the observations of `env`."""
    is_python = callable(env) or (env is not None and not _native.Registry.is_built_in(env))
    return policy._env_options if is_python else []


def _dotted(config: Mapping[str, Any] | None) -> Settings:
    """The settings of `config`, with an `env` section taken apart."""
    settings = dict(config or {})
    if isinstance(settings.get("env"), Mapping):
        settings.update({f"env.{key}": value for key, value in settings.pop("env").items()})
    return list(settings.items())
