"""Sweeps on a Ray cluster, with a Tune trial for each run.

From a shell, `python -m swingup.ray` takes the arguments of `swingup sweep`.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ray
from ray import tune

import swingup

# A folder that is being copied to must never claim more than it holds, so these go last.
_LAST = ("best.safetensors", "checkpoint.bin", "summary.json")


def sweep(
    experiment: str | os.PathLike[str],
    *options: str,
    storage: str | None = None,
    retries: int = 3,
) -> dict[str, Any]:
    """Run an experiment on the cluster, and return the verdict that `swingup sweep --json` gives.

    It uses the cluster that `ray.init` has joined, or else finds the running one. The folders and
    the report end up on this machine, and a second call goes on where the first stopped.

    Args:
        experiment: Its file, or the name of one that comes with Swingup.
        options: Those of `swingup sweep`, such as "--seeds=10" and "--out=runs/mine".
        storage: A folder that every node shares, or a URI, for Tune's checkpoints. By default
            they are in the sweep's own folder, which must then be shared.
        retries: How often a run that has failed, or lost its node, is resumed.
    """
    arguments = [os.fspath(experiment), *options]
    _run_trials(arguments, storage, retries)
    return _sweep_json(arguments)


def _command(arguments: Sequence[str]) -> list[str]:
    return [sys.executable, "-m", "swingup", "sweep", *arguments]


def _sweep_json(arguments: Sequence[str]) -> dict[str, Any]:
    done = subprocess.run(_command([*arguments, "--json"]), capture_output=True, text=True)
    # A missed target is exit code 1, and an answer like any other.
    if done.returncode not in (0, 1) or not done.stdout:
        raise ValueError(done.stderr.strip())
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def _run_trials(arguments: Sequence[str], storage: str | None, retries: int) -> None:
    plan = _sweep_json([*arguments, "--prepare"])
    runs = [run for run in plan["runs"] if not run["finished"]]
    if not runs:
        return
    if not ray.is_initialized():
        ray.init(address="auto")
    # A trial that asked for more than any node has would wait for ever.
    cores = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
    for run in runs:
        run["threads"] = min(run["threads"], max(int(cores), 1))
    starts = {
        run["folder"]: ray.put({file.name: file.read_bytes() for file in _files(run["folder"])})
        for run in runs
    }
    with _own_ctrl_c(), tempfile.TemporaryDirectory(prefix=".tune-", dir=plan["folder"]) as scratch:
        results = tune.Tuner(
            tune.with_resources(
                tune.with_parameters(_trial, starts=starts, home=Path.cwd()),
                lambda config: {"cpu": config["run"]["threads"]},
            ),
            param_space={"run": tune.grid_search(runs)},
            tune_config=tune.TuneConfig(
                reuse_actors=True,
                trial_name_creator=lambda trial: "/".join(
                    Path(trial.config["run"]["folder"]).parts[-2:]
                ),
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=storage or os.path.abspath(scratch),
                failure_config=tune.FailureConfig(max_failures=retries),
                checkpoint_config=tune.CheckpointConfig(num_to_keep=2),
                callbacks=[_CopyCheckpoints()],
                verbose=1,
            ),
        ).fit()
    if results.errors:
        raise results.errors[0]
    # Tune returns quietly after Ctrl-C.
    if results.num_terminated < len(runs):
        raise KeyboardInterrupt("the same call goes on from the last checkpoints")


@contextlib.contextmanager
def _own_ctrl_c() -> Iterator[None]:
    """Tune leaves its handler behind, which would swallow the program's next Ctrl-C."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


def _files(folder: str | Path) -> list[Path]:
    files = [file for file in Path(folder).iterdir() if file.is_file()]
    return [file for file in files if file.name != ".lock"]


def _trial(config: dict[str, Any], starts: dict[str, Any], home: Path) -> None:
    run = config["run"]
    # Relative paths, such as that of `init`, then mean what they do in a local sweep.
    if home.is_dir():
        os.chdir(home)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, Path(run["folder"]).name)
        folder.mkdir()
        if earlier := tune.get_checkpoint():
            earlier.to_directory(folder)
        else:
            for name, content in ray.get(starts[run["folder"]]).items():
                (folder / name).write_bytes(content)
        latest: dict[str, float] = {}
        reported = None

        # Tune takes tenths of a second over a report, so it hears only of new checkpoints. The
        # run writes nothing meanwhile, so its folder is whole.
        def report(metrics: dict[str, float]) -> None:
            nonlocal reported
            latest.update(metrics)
            saved = (folder / "checkpoint.bin").stat().st_mtime_ns
            if reported not in (None, saved):
                tune.report(dict(latest), checkpoint=tune.Checkpoint.from_directory(folder))
            reported = saved

        try:
            done = swingup.resume(folder, threads=run["threads"], callback=report, progress=False)
            last = {"step": done.steps, "score": done.score}
        except swingup.DivergedError:
            # That is a result, which the local sweep finds again from the last checkpoint.
            last = {"score": None}
        if not run["animated"]:
            (folder / "policy.gif").unlink(missing_ok=True)
        tune.report(last, checkpoint=tune.Checkpoint.from_directory(folder))


class _CopyCheckpoints(tune.Callback):  # type: ignore[misc]
    """Copies each checkpoint to the run's own folder, so that Tune's storage holds nothing more."""

    def on_checkpoint(self, *, trial: Any, checkpoint: Any, **_: Any) -> None:
        home = Path(trial.config["run"]["folder"])
        with checkpoint.as_directory() as source:
            files = [file for file in Path(source).rglob("*") if file.is_file()]
            for file in sorted(files, key=lambda file: (file.name in _LAST, file.name)):
                if not file.name.startswith("."):
                    target = home / file.relative_to(source)
                    target.parent.mkdir(exist_ok=True)
                    (_update_in_place if "tfevents" in file.name else _replace)(file, target)


def _replace(source: Path, target: Path) -> None:
    shutil.copyfile(source, f"{target}.partial")
    os.replace(f"{target}.partial", target)


def _update_in_place(source: Path, target: Path) -> None:
    """TensorBoard keeps an events file open, and would never see one that took its place."""
    target.touch()
    with target.open("r+b") as file:
        file.write(source.read_bytes())
        file.truncate()


def _main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m swingup.ray",
        description="Run a sweep on the Ray cluster. Other options are those of `swingup sweep`.",
        usage="%(prog)s EXPERIMENT [--storage PATH] [--retries N] [OPTION]...",
        allow_abbrev=False,
    )
    parser.add_argument("--storage", help="a folder or URI that all nodes share [default: --out]")
    parser.add_argument("--retries", type=int, default=3, help="for each run [default: 3]")
    ours, theirs = parser.parse_known_args()
    try:
        with contextlib.redirect_stdout(sys.stderr):
            _run_trials([word for word in theirs if word != "--json"], ours.storage, ours.retries)
    except (ValueError, ConnectionError) as error:
        parser.exit(2, f"{error}\n")
    sys.exit(subprocess.run(_command(theirs)).returncode)


if __name__ == "__main__":
    _main()
