"""Starting and continuing runs."""

import json
from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal

from swingup import _native
from swingup._arguments import choose, run_settings
from swingup._callback import Callback
from swingup._demonstrations import Demonstrations, split
from swingup._hints import with_hints
from swingup._native import Policy
from swingup._progress import say
from swingup._run import Run, Score
from swingup._sources import Env
from swingup._watcher import Watcher


@with_hints
def train(
    algorithm: str,
    env: Env,
    *,
    steps: float | None = None,
    episodes: float | None = None,
    eval_env: Env | None = None,
    seed: int | None = None,
    name: str | None = None,
    config: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | Literal[False] | None = None,
    init: Policy | str | PathLike[str] | None = None,
    demonstrations: Demonstrations | None = None,
    threads: int | None = None,
    callback: Callback | None = None,
    progress: bool = True,
) -> Run:
    """Train an algorithm on an environment.

    Ctrl-C saves and raises `KeyboardInterrupt`. SIGTERM saves and raises `SystemExit`.

    Args:
        algorithm: Its name, such as "ppo"; `swingup list` shows them.
        env: A built-in name, a Gymnasium id, "module:function", or a function that makes a
            Gymnasium environment, a vector of them or a PettingZoo game.
        steps: The environment steps of all workers together.
        episodes: A length in episodes instead.
        eval_env: The environment that scores policies, if that is another with the same spaces.
        seed: Fixes everything random.
        name: Says that runs of this name are on the same task, whatever their code.
        config: Any setting that `swingup config ALGO ENV` shows, as in {"agent.gamma": 0.98}.
        out: The run's folder, where an unfinished run of the same settings is continued. By
            default it is a new one in `runs/`, and `False` keeps nothing.
        init: A policy, or its file, to take the first weights from.
        demonstrations: Recorded steps, which "bc" clones and a replay buffer starts with: a dict
            of arrays, an .npz file or a Minari dataset.
        threads: The most threads to use; by default, one for each core.
        callback: Gets each line of metrics as a dict, and stops the run by returning `False`.
            That `Progress` also has the `policy`, and the `envs` that train.
        progress: Whether to show progress, and the scores at the end.
    """
    registry, chosen = choose(env, eval_env, init)
    policy, file = (init, None) if isinstance(init, Policy) else (None, init)
    given = {"steps": steps, "episodes": episodes, "seed": seed, "name": name, "init": file}
    arrays, given["demonstrations"] = split(demonstrations)
    settings = [*run_settings(config, given), *chosen, ("algorithm", algorithm)]
    with Watcher(threads, callback, progress) as watcher:
        outcome = _native.train(
            registry, settings, policy, arrays, True if out is None else out, watcher
        )
    return _run(outcome, watcher)


def resume(
    folder: str | PathLike[str],
    env: Env | None = None,
    *,
    steps: float | None = None,
    episodes: float | None = None,
    eval_env: Env | None = None,
    name: str | None = None,
    config: Mapping[str, Any] | None = None,
    threads: int | None = None,
    callback: Callback | None = None,
    progress: bool = True,
) -> Run:
    """Continue a run from its checkpoint, or lengthen it to a new total of `steps` or `episodes`.

    `env` and `eval_env` are needed only if functions made the run's environments. If their code has
    changed, give a `name` to say that the task is still the same. `config` may change the `eval`,
    `log` and `checkpoint` settings. The rest is as in `train`.
    """
    registry, chosen = choose(env, eval_env)
    settings = run_settings(config, {"steps": steps, "episodes": episodes, "name": name}) + chosen
    with Watcher(threads, callback, progress) as watcher:
        outcome = _native.resume(registry, settings, folder, watcher)
    return _run(outcome, watcher)


def _run(outcome: tuple[Policy, Policy, str, str, bool, str], watcher: Watcher) -> Run:
    policy, best_policy, summary, text, finished, metrics = outcome
    if watcher.progress:
        say(text.rstrip())
    facts = json.loads(summary)
    facts |= {key: facts[key] and Score(**facts[key]) for key in ("last", "best")}
    facts |= {"_text": text, "_settings": watcher.settings_text, "_metrics": metrics}
    return Run(policy, best_policy, watcher.folder, finished, **facts)
