"""Searching for better settings."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from swingup import _native
from swingup._arguments import choose, run_settings
from swingup._config import Config
from swingup._sources import Env
from swingup._sweep import watched
from swingup._sweep_worker import SweepWorker


@dataclass(frozen=True)
class Tuning:
    """The result of a search, which a notebook shows with the finalists' curves."""

    changes: dict[str, Any]
    """What the winner changes, under dotted keys. It is empty if the defaults have won."""
    score: float | None
    """The winner's median on fresh seeds, or `None` if most of its runs diverged."""
    default_score: float | None
    """That of the settings which the search started from, on the same seeds."""
    file: Path
    """The winner's complete settings, as a settings file."""
    report: Path
    config: Config = field(repr=False)
    """The same settings, which `train` takes as its `config`."""
    finalists: list[dict[str, Any]] = field(repr=False)
    """A row for the defaults and for each finalist, as in `Sweep.variants`."""
    trials: list[dict[str, Any]] = field(repr=False)
    """A row for each, ready for `pandas.DataFrame`: `number`, `state`, `score` and its settings."""
    _text: str = field(repr=False)
    _curves: str = field(repr=False)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>{self._curves}"


def tune(
    algorithm: str,
    env: Env,
    *,
    trials: int | None = None,
    minutes: float | None = None,
    space: Mapping[str, Any] | None = None,
    finalists: int | None = None,
    seeds: int | None = None,
    sampler: Literal["tpe", "random"] = "tpe",
    prune: bool = True,
    steps: float | None = None,
    episodes: float | None = None,
    eval_env: Env | None = None,
    seed: int | None = None,
    name: str | None = None,
    config: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    init: str | PathLike[str] | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Tuning:
    """Search for better settings on all cores, and score the best on fresh seeds.

    Ctrl-C saves, and the same call then goes on. Runs on a Python environment each get a process,
    so where Python does not fork, the script needs `if __name__ == "__main__":`.

    Args:
        trials: The runs to search with; 50 unless `minutes` is given.
        minutes: The time for the whole search, its finalists included.
        space: What to search, in place of the default space. Each key has a list of values, or
            a range such as {"low": 1e-4, "high": 1e-2, "scale": "log"}.
        finalists: How many of the best trials are scored again; 3 by default.
        seeds: The fresh seeds of each finalist, and of the defaults; 5 by default.
        sampler: What proposes trials.
        prune: Stop trials that lag behind.
        seed: Another number gives another search, on other seeds.
        config: The settings to start from. The default space leaves those alone.
        out: The search's folder, by default in `runs/`.
        threads: The most threads of all runs together. With 1, they run in this process.

    The rest is as in `train`, and applies to every run.
    """
    registry, chosen = choose(env, eval_env, init)
    given = {"steps": steps, "episodes": episodes, "seed": seed, "name": name, "init": init}
    plan = {"trials": trials, "minutes": minutes, "finalists": finalists, "seeds": seeds}
    request = {
        "settings": [*run_settings(config, given), *chosen, ("algorithm", algorithm)],
        "space": [(key, _unambiguous(key, values)) for key, values in (space or {}).items()],
        "plan": [(key, value) for key, value in plan.items() if value is not None]
        + [("sampler", sampler), ("prune", prune)],
        "out": out,
        "threads": threads,
    }
    workers = partial(SweepWorker, env, eval_env)
    result, text, curves = watched(partial(_native.tune, registry, request, workers), progress)
    file = Path(result["file"])
    return Tuning(
        **{
            key: result[key] for key in ("changes", "score", "default_score", "finalists", "trials")
        },
        file=file,
        report=Path(result["report"]),
        config=Config(file.read_text(encoding="utf-8")),
        _text=text,
        _curves=curves,
    )


def _unambiguous(key: str, values: Any) -> Any:
    """Other libraries read a pair of numbers as a range, where this one would see two choices."""
    match values:
        case tuple((int() | float() as low, int() | float() as high)) if type(low) is not bool:
            raise TypeError(
                f"`{key}` is {values}; give a list for two choices, or "
                f'{{"low": {low}, "high": {high}}} for a range'
            )
    return list(values) if isinstance(values, range) else values
