"""Running several seeds of several variants."""

import html
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from swingup import _native
from swingup._arguments import choose, run_settings
from swingup._progress import say
from swingup._sources import Env
from swingup._stopping import Stoppable
from swingup._sweep_worker import SweepWorker


@dataclass(frozen=True)
class Sweep:
    """The results of a sweep, which a notebook shows with their curves."""

    variants: list[dict[str, Any]]
    """A row for each, ready for `pandas.DataFrame`: `name`, `median`, `scores` and more."""
    findings: list[str]
    """A sentence for each claim, and one for the targets."""
    passed: bool
    """Whether every target was met and every required claim holds."""
    report: Path
    _text: str = field(repr=False)
    _curves: str = field(repr=False)

    @property
    def folder(self) -> Path:
        """It has a folder for each variant, and in that one for each seed."""
        return self.report.parent

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>{self._curves}"


def sweep(
    experiment: str | PathLike[str] | Sequence[str] | Mapping[str, Any],
    env: Env | None = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    seeds: int | None = None,
    first_seed: int | None = None,
    only: Sequence[str] = (),
    steps: float | None = None,
    episodes: float | None = None,
    eval_env: Env | None = None,
    name: str | None = None,
    config: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    init: str | PathLike[str] | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Sweep:
    """Run every seed of every variant, side by side on all cores, and write a report.

    Ctrl-C saves, and the same call then goes on. Runs on a Python environment each get a process,
    so where Python does not fork, the script needs `if __name__ == "__main__":`.

    Args:
        experiment: An algorithm, a list of them to compare, an experiment's name or file, or what
            that file would hold as a dict.
        env: As in `train`. It replaces the experiment's.
        grid: Values to try in every combination, as in {"agent.gamma": [0.9, 0.99]}. A key such
            as "env.stack" is a keyword argument of `env`.
        variants: Settings to compare under names, as in {"wide": {"network.hidden": [256]}}.
        seeds: The runs of each variant; 5 unless the experiment says otherwise.
        first_seed: The seed of the first; 1 unless the experiment says otherwise.
        only: The names of the variants to run, if not all.
        out: The sweep's folder, by default in `runs/`. Its finished runs are kept.
        threads: The most threads of all runs together. With 1, they run in this process.

    The rest is as in `train`, and applies to every variant.
    """
    _refuse_several_functions(env, variants or {})
    registry, chosen = choose(env, eval_env, init)
    given = {"steps": steps, "episodes": episodes, "name": name, "init": init}
    sections = {"grid": grid, "variants": variants}
    plan = {"seeds": seeds, "first_seed": first_seed}
    contents = list(experiment.items()) if isinstance(experiment, Mapping) else []
    request = {
        "subject": _subject(experiment),
        "contents": contents + [(key, dict(value)) for key, value in sections.items() if value],
        "plan": [(key, value) for key, value in plan.items() if value is not None],
        "changes": run_settings(config, given) + chosen,
        "only": [only] if isinstance(only, str) else list(only),
        "out": out,
        "threads": threads,
    }
    workers = partial(SweepWorker, env, eval_env)
    verdict, text, curves = watched(partial(_native.sweep, registry, request, workers), progress)
    rows, findings, passed = verdict["variants"], verdict["findings"], verdict["passed"]
    return Sweep(rows, findings, passed, Path(verdict["report"]), text, curves)


def watched(
    run: Callable[[Stoppable], tuple[str, str, str] | None], progress: bool
) -> tuple[dict[str, Any], str, str]:
    """The verdict, the text and the curves that a native sweep or search ends with."""
    with _SweepWatcher(progress) as watcher:
        watcher.catch_signals()
        outcome = run(watcher)
    if outcome is None:
        raise KeyboardInterrupt(watcher.stop_message())
    verdict, text, curves = outcome
    watcher.say(text)
    return json.loads(verdict), text, curves


def _refuse_several_functions(env: object, variants: Mapping[str, Any]) -> None:
    own = (variant.get("env") for variant in variants.values() if isinstance(variant, Mapping))
    if isinstance(env, Mapping | list | tuple) or any(map(callable, own)):
        raise TypeError(
            "a sweep takes one function as `env`. To compare environments or wrappers, give it an "
            'argument, as in `def make_env(stack=1)`, and vary that: grid={"env.stack": [1, 4]}'
        )


def _subject(experiment: Any) -> str | list[str] | None:
    if isinstance(experiment, Mapping):
        return None
    return fspath(experiment) if isinstance(experiment, str | PathLike) else list(experiment)


class _SweepWatcher(Stoppable):
    def __init__(self, progress: bool) -> None:
        super().__init__()
        self.progress = progress

    def say(self, line: str) -> None:
        if self.progress:
            say(line)

    def stop_message(self) -> str:
        return "saved; the same call goes on"
