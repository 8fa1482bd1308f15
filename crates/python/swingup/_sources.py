"""From a name or a function to the environments that the native module steps."""

import functools
import importlib
import inspect
import re
import tomllib
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from swingup import _native
from swingup._copies import Copies
from swingup._opening import Opener, Source
from swingup._refusal import Refusal

Env = str | Callable[[], Any]

# The `[env]` settings that are Swingup's own, and the values of each, with the default first.
_SWITCHES: dict[str, list[Any]] = {
    "processes": [False, True, "ray"],
    "flatten": [False, True],
    "action_masks": [True, False],
    "global_state": [True, False],
}


def _look_up(name: str, options: dict[str, Any], max_steps: int | None) -> Source | None:
    if name.startswith("<"):
        argument = "eval_env" if name.startswith("<eval_env") else "env"
        raise Refusal(
            f"a Python function made the environment {name}; pass it again as `{argument}`"
        )
    module, colon, last = name.rpartition(":")
    if colon:
        try:
            found = getattr(importlib.import_module(module), last, None)
        except ModuleNotFoundError as error:
            raise Refusal(f"the environment `{name}` cannot be imported: {error}") from error
        if callable(found):
            return Source(functools.partial(found, **options), is_named=True)
    elif not (name in gym.registry or re.search(r"/|-v\d+$", name)):
        return None
    options = {"disable_env_checker": True, "max_episode_steps": max_steps, **options}
    try:
        return Source(functools.partial(gym.make, name, **options), is_named=True)
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        raise Refusal(
            f"there is no environment `{name}`: {error} If a package registers it, "
            f"write `PACKAGE:{last}`"
        ) from error


def _with_arguments(function: Source, options: dict[str, Any]) -> Source:
    """`function` with the `[env]` settings that are not Swingup's own as its keyword arguments."""
    if not options:
        return function
    for key, value in options.items():
        try:
            inspect.signature(function.make).bind_partial(**{key: value})
        except (TypeError, ValueError):
            raise Refusal(
                f"`env.{key}` is neither a setting nor an argument of the environment's function"
            ) from None
    return Source(functools.partial(function.make, **options))


class _Finder:
    """Finds Python's environments for the native module's `Registry`."""

    def __init__(self, functions: list[Source]) -> None:
        self.functions = {function.name: function for function in functions}
        self.found: dict[tuple[str, str], Opener | str | None] = {}

    def __call__(self, name: str, settings: str) -> Opener | str | None:
        if (name, settings) not in self.found:
            try:
                self.found[name, settings] = self._find(name, tomllib.loads(settings))
            except Refusal as refusal:
                self.found[name, settings] = str(refusal)
        return self.found[name, settings]

    def copies(self) -> Copies:
        """Those that are open now."""
        openers = (found for found in self.found.values() if isinstance(found, Opener))
        return Copies([opened for opener in openers for opened in opener.opened])

    def _find(self, name: str, options: dict[str, Any]) -> Opener | None:
        switches = {key: _take_switch(options, key) for key in _SWITCHES}
        max_steps = options.pop("max_steps")
        max_steps = None if max_steps == "auto" else max_steps
        if name in self.functions:
            source: Source | None = _with_arguments(self.functions[name], options)
        else:
            source = _look_up(name, options, max_steps)
        if source is None:
            return None
        own_limit = source.probe.max_steps
        if max_steps and own_limit and max_steps > own_limit:
            raise Refusal(f"`env.max_steps` is past the function's own limit of {own_limit}")
        if max_steps and source.probe.copies:
            raise Refusal(
                "a vector environment ends its own episodes, so drop `env.max_steps`, and give it "
                "a time limit where it is made"
            )
        return Opener(source, has_time_limit=bool(max_steps), **switches)


def _take_switch(options: dict[str, Any], key: str) -> Any:
    allowed = _SWITCHES[key]
    value = options.pop(key, allowed[0])
    if not isinstance(value, bool | str) or value not in allowed:
        takes = 'true, false or "ray"' if key == "processes" else "true or false"
        raise Refusal(f"`env.{key}` cannot be {value!r}: it takes {takes}")
    return value


def registry(*functions: Source) -> _native.Registry:
    """Swingup's names, then those of `functions`, and then Gymnasium's."""
    return _native.Registry(_Finder(list(functions)), _native.__file__)
