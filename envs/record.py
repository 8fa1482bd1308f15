"""Records Gymnasium's environments into recordings/, for the tests of this crate.

pip install gymnasium==1.4.0
python envs/record.py
"""

import json
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

FOLDER = Path(__file__).parent / "recordings"
RANDOM_STATES = 12

# States at each wall, speed limit and termination, in Gymnasium's order. Each is tried with the
# least and the greatest action.
PENDULUM_EDGES = [[1.5, 7.9], [-1.5, -7.9], [3.1, 3], [-3.1, -3], [20, 1]]
CARTPOLE_EDGES = [
    [2.39, 0.45, 0, 0],
    [-2.39, -0.45, 0, 0],
    [0, 0, 0.2, 0.45],
    [0, 0, -0.2, -0.45],
    [0, 0, 0.2, 0.5],
]
ACROBOT_EDGES = [
    [0.3, 1.5, 12.5, 28],
    [-0.3, -1.5, -12.5, -28],
    [-1, 0, 12.5, 0],
    [1, 0, -12.5, 0],
    [0, 3, 0, 28.2],
    [0, -3, 0, -28.2],
    [3.1, 3.1, 2, 2],
    [2.2, 0, 0, 0],
    [2.3, 0, 0, 0],
]
CAR_EDGES = [
    [-1.19, -0.05],
    [-0.9, 0.0695],
    [0, -0.0695],
    [0.44, 0.0105],
    [0.49, 0.0105],
    [0.58, 0.06],
    [0.55, -0.01],
]


def describe(space: Any) -> dict[str, Any]:
    """A space as Swingup serialises it."""
    if isinstance(space, gym.spaces.Discrete):
        return {"discrete": {"counts": [int(space.n)], "starts": [int(space.start)]}}
    return {"box": {"low": [str(x) for x in space.low], "high": [str(x) for x in space.high]}}


def rounded(values: Any) -> Any:
    """Enough digits to check to 1e-5."""
    return np.round(np.asarray(values, dtype=float), 7).tolist()


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def write(name: str, env: Any, rows: list[Any]) -> None:
    """Writes the spaces, the limit, the deciles of the first observation, and a row a line."""
    env.reset(seed=0)
    firsts = np.array([np.atleast_1d(env.reset()[0]) for _ in range(20_000)])
    header = {
        "spec": {
            "observations": describe(env.observation_space),
            "actions": describe(env.action_space),
            "max_steps": env.spec.max_episode_steps,
        },
        "starts": rounded(np.quantile(firsts, np.linspace(0, 1, 11), axis=0).T),
    }
    write_rows(name, header, rows)


def write_rows(name: str, header: dict[str, Any], rows: list[Any]) -> None:
    header = {"gymnasium": gym.__version__, **header}
    fields = "".join(f'"{key}":{compact(value)},\n' for key, value in header.items())
    lines = ",\n".join(map(compact, rows))
    (FOLDER / f"{name}.json").write_text(f'{{{fields}"rows":[\n{lines}\n]}}\n')


def trial(env: Any, state: Any, action: Any) -> list[Any]:
    """Takes an action twice, since the second step shows the state that the first left behind."""
    env.reset()
    env.unwrapped.state = np.array(state, dtype=float)
    discrete = isinstance(env.action_space, gym.spaces.Discrete)
    steps = []
    for _ in range(2):
        observation, reward, ends, _, _ = env.step(
            int(action) if discrete else np.array([action], dtype=np.float32)
        )
        steps.append([rounded(observation), rounded(reward), ends])
        if ends:
            break
    return [state, action, steps]


def record_control(name: str, env: Any, low: Any, high: Any, edges: Any) -> None:
    """Records trials from `edges`, and from random states between `low` and `high`."""
    rng, space = np.random.default_rng(0), env.action_space
    if isinstance(space, gym.spaces.Discrete):
        actions = list(range(space.n))
    else:
        actions = np.linspace(space.low[0], space.high[0], 9).tolist()
    rows = [trial(env, state, action) for state in edges for action in (actions[0], actions[-1])]
    for index in range(RANDOM_STATES):
        state = rng.uniform(low, high).round(3).tolist()
        rows.append(trial(env, state, actions[index % len(actions)]))
    write(name, env, rows)


def record_grid(name: str, env: Any) -> None:
    """Records the whole transition table. The outcomes of an action are equally likely."""
    rows = []
    for _, actions in sorted(env.unwrapped.P.items()):
        row = []
        for _, outcomes in sorted(actions.items()):
            assert np.allclose([outcome[0] for outcome in outcomes], 1 / len(outcomes))
            row.append([[int(cell), reward, bool(ends)] for _, cell, reward, ends in outcomes])
        rows.append(row)
    write(name, env, rows)


def record_taxi(env: Any) -> None:
    """Records the first states, and each action's next state, reward, termination and mask."""
    taxi = env.unwrapped
    starts = np.flatnonzero(taxi.initial_state_distrib)
    assert np.allclose(taxi.initial_state_distrib[starts], 1 / len(starts))
    rows = []
    for state, actions in sorted(taxi.P.items()):
        pairs = zip(actions.values(), taxi.action_mask(state), strict=True)
        rows.append(
            [[to, reward, int(ends), int(legal)] for [(_, to, reward, ends)], legal in pairs]
        )
    write_rows("taxi", {"max_steps": env.spec.max_episode_steps, "starts": starts.tolist()}, rows)


def main() -> None:
    make = gym.make
    record_control("pendulum", make("Pendulum-v1"), [-4, -8], [4, 8], PENDULUM_EDGES)
    record_control("pendulum-moon", make("Pendulum-v1", g=1.62), [-4, -8], [4, 8], [])
    reach = np.array([2.4, 3, 0.2, 3])
    record_control("cartpole", make("CartPole-v1"), -reach, reach, CARTPOLE_EDGES)
    reach = np.array([3.14, 3.14, 6, 12])
    record_control("acrobot", make("Acrobot-v1"), -reach, reach, ACROBOT_EDGES)
    road = [-1.2, -0.07], [0.6, 0.07]
    record_control("mountain-car", make("MountainCar-v0"), *road, CAR_EDGES)
    record_control("mountain-car-continuous", make("MountainCarContinuous-v0"), *road, CAR_EDGES)
    record_grid("cliff-walking", make("CliffWalking-v1"))
    record_grid("cliff-walking-slippery", make("CliffWalking-v1", is_slippery=True))
    record_grid("frozen-lake", make("FrozenLake-v1"))
    record_grid("frozen-lake-firm", make("FrozenLake-v1", is_slippery=False))
    record_grid("frozen-lake-8x8", make("FrozenLake8x8-v1"))
    record_taxi(make("Taxi-v4"))


if __name__ == "__main__":
    main()
