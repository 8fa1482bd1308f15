"""Runs that each version stored on Python's environments open, act and resume."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from probes import Relay, Sampled, command, train

import swingup

MIXED = spaces.Dict(
    grid=spaces.MultiDiscrete([[2, 3]], start=[[1, -1]]),
    pair=spaces.Tuple([spaces.Box(-1, 1, (2, 1), np.float64), spaces.MultiBinary(2)]),
)
PICTURES = spaces.Box(0, 255, (2, 3, 3), np.uint8)
SWITCHES = spaces.MultiDiscrete([[2], [3]], start=[[4], [0]])

# The algorithm, the environment, and observations.
CASES = {
    "blackjack": ("ppo", "Blackjack-v1", [(21, 10, 0), (12, 2, 1)]),
    "mixed": (
        "ppo",
        partial(Sampled, MIXED, spaces.Box(-2, 2, (1, 2), np.float64)),
        [{"grid": [[2, -1]], "pair": ([[0.5], [-0.25]], [1, 0])}],
    ),
    "pictures": (
        "ppo",
        partial(Sampled, PICTURES, SWITCHES),
        [np.arange(0, 180, 10, np.uint8).reshape(2, 3, 3)],
    ),
    "game": ("ppo", Relay, [{"late": {"clock": [[2]], "side": 1}}]),
}


def answers(policy, observations):
    """For each observation, the action's numbers and then the value."""
    if isinstance(observations[0], dict) and "late" in observations[0]:
        assert list(policy.act(observations[0])) == ["late"]
        policy, observations = policy.member("late"), [seen["late"] for seen in observations]
    return [[*np.ravel(policy.act(x)).tolist(), policy.value(x)] for x in observations]


@pytest.fixture(params=[f"{case}-v{version}" for case in CASES for version in (1, 2)])
def name(request):
    """Copies a sample to `run`, and gives the name of its case."""
    shutil.copytree(Path(__file__).with_name("stored") / request.param, "run")
    return request.param.rpartition("-")[0]


def test_a_stored_policy_acts_as_it_did_and_starts_a_run(name):
    algorithm, env, observations = CASES[name]
    policy, expected = swingup.Policy.load("run"), json.loads(Path("run/answers.json").read_text())
    assert np.array(answers(policy, observations)) == pytest.approx(np.array(expected), abs=1e-5)
    assert swingup.evaluate(policy, env, episodes=1, config={"env.max_steps": 3}).returns
    config = {"workers": 1, "network.hidden": [4], "agent.rollout": 16}
    assert train(algorithm, env, config, steps=16, init="run").finished


def test_a_stored_run_resumes_twice(name):
    _, env, observations = CASES[name]
    lines = []
    assert swingup.resume("run", env, callback=lines.append).finished
    assert [line["step"] for line in lines] == [128]
    assert answers(swingup.resume("run", env, steps=160).policy, observations)


@pytest.mark.parametrize("name", ["blackjack-v1", "blackjack-v2"], indirect=True)
def test_the_command_scores_and_resumes_a_run_on_tuples(name):
    for verb in ("eval", "resume", "eval"):
        done = command(verb, "run")
        assert done.returncode == 0, done.stderr
