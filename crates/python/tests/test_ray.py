"""A sweep on two nodes of Ray, on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import manual
import pytest
from probes import Chain, train

os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    # Despite its name, this keeps Ray to loopback on every system.
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
)

import ray
from ray.cluster_utils import Cluster

import swingup.ray

EXPERIMENT = """
algorithm = "ppo"
env = "cartpole"
steps = 500_000
checkpoint.every = 50_000
eval.every = 100_000
experiment.seeds = 2
grid.agent.gamma = [0.9, 0.99]
"""


@pytest.fixture
def loopback(monkeypatch):
    """Any cluster that the test starts keeps to itself, and ends with the test."""
    # Even with the dashboard and usage reports off, this server asks cloud metadata services
    # where it is, and tells Ray's makers that reports are off. Tune does not need it.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    # The paths of sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        # Ray writes a token in the home folder.
        monkeypatch.setenv("HOME", folder)
        # Otherwise `ray.init()` would join the cluster that the developer's shell names.
        monkeypatch.setenv("RAY_ADDRESS", "local")
        yield
        ray.shutdown()


@pytest.fixture
def cluster(loopback):
    head = {"include_dashboard": False, "node_ip_address": "127.0.0.1"}
    # A lost node is noticed within seconds.
    head["_system_config"] = {"health_check_period_ms": 500, "health_check_timeout_ms": 2000}
    nodes = Cluster(initialize_head=True, connect=True, head_node_args=head)
    yield nodes
    ray.shutdown()
    nodes.shutdown()


def contents(root):
    """The files of a sweep, but for TensorBoard's, whose names hold the time."""
    files = (file for file in Path(root).rglob("*") if file.is_file())
    return {str(file.relative_to(root)): file for file in files if "tfevents" not in file.name}


def test_a_sweep_survives_the_loss_of_a_node_and_ends_as_a_local_one(cluster):
    Path("gamma.toml").write_text(EXPERIMENT)
    second = cluster.add_node(node_ip_address="127.0.0.1")
    at_the_loss = {}

    def lose_the_node():
        # Each node has one core, so with two runs under way the second node has one of them.
        while len(at_the_loss) < 2:
            time.sleep(0.02)
            at_the_loss.clear()
            for file in Path("remote").glob("*/*/metrics.jsonl"):
                lines = file.read_text().splitlines()
                if len(lines) in range(9, 85):
                    at_the_loss[file] = lines[:8]
        cluster.remove_node(second, allow_graceful=False)

    threading.Thread(target=lose_the_node, daemon=True).start()
    verdict = swingup.ray.sweep("gamma.toml", "--out=remote")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert sorted(node["Alive"] for node in ray.nodes()) == [False, True]
    # These lines hold their times, so a run that had started again would not have them.
    for file, lines in at_the_loss.items():
        assert file.read_text().splitlines()[:8] == lines

    command = [sys.executable, "-m", "swingup", "sweep", "gamma.toml", "--out=local", "--json"]
    expected = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for ours, theirs in zip(verdict["variants"], expected["variants"], strict=True):
        assert (ours["name"], ours["scores"]) == (theirs["name"], theirs["scores"])
    remote, local = contents("remote"), contents("local")
    assert remote.keys() == local.keys()
    same = [name for name in local if name.endswith((".safetensors", ".toml", ".gif"))]
    assert len(same) == 4 * 3 + 2
    assert all(remote[name].read_bytes() == local[name].read_bytes() for name in same)


def test_the_command_takes_up_a_stopped_run_on_a_python_environment(cluster, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    Path("chain.toml").write_text('algorithm = "q-learning"\nenv = "probes:Chain"\nsteps = 2000')
    sweep = ["chain.toml", "--seeds=1", "--out=out"]
    subprocess.run([sys.executable, "-m", "swingup", "sweep", *sweep, "--prepare"], check=True)
    swingup.resume("out/chain/seed-1", callback=lambda _: False, progress=False)
    metrics = Path("out/chain/seed-1/metrics.jsonl")
    begun = metrics.read_text()
    command = [sys.executable, "-m", "swingup.ray", *sweep, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert json.loads(done.stdout)["variants"][0]["scores"] == [1], done.stderr
    assert "finished earlier" in done.stderr
    assert metrics.read_text().startswith(begun)


def test_the_manuals_sweep_starts_from_a_policy_at_a_relative_path(loopback):
    train("q-learning", Chain, steps=500, out="first")
    experiment = 'algorithm = "q-learning"\nenv = "probes:Chain"\nsteps = 2\ninit = "first"'
    Path("gamma.toml").write_text(experiment)
    changes = {"--seeds=20": "--seeds=1", "s3://bucket/tune": os.path.abspath("tune")}
    assert manual.run("docs/clusters.md", 0, changes)["verdict"]["variants"][0]["scores"] == [1]
    # Two steps from an empty table could not be worth more than 1.
    assert swingup.Policy.load("runs/gamma/gamma/seed-1").value(1) > 5


def test_the_events_file_that_tensorboard_holds_open_keeps_growing():
    trial = SimpleNamespace(config={"run": {"folder": "home"}})
    checkpoint = ray.tune.Checkpoint.from_directory(os.path.abspath("node"))

    def bring_home(_):
        swingup.ray._CopyCheckpoints().on_checkpoint(trial=trial, checkpoint=checkpoint)
        if not held:
            held.append(files.enter_context(next(Path("home").glob("*tfevents*")).open("rb")))

    with contextlib.ExitStack() as files:
        held = []
        train("q-learning", Chain, {"log.every": 100}, steps=300, out="node", callback=bring_home)
        assert held[0].read() == next(Path("node").glob("*tfevents*")).read_bytes()


def test_a_slip_in_the_experiment_is_found_before_ray_is_asked():
    Path("slip.toml").write_text(EXPERIMENT.replace("gamma", "gama"))
    with pytest.raises(ValueError, match="did you mean `agent.gamma`"):
        swingup.ray.sweep("slip.toml")
    assert not ray.is_initialized()
