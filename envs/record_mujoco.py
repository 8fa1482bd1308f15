"""Records Gymnasium's MuJoCo tasks into recordings/mujoco/, for the tests of this crate.

pip install "gymnasium[mujoco]==1.4.0" mujoco==3.17.0
python envs/record_mujoco.py [TRIALS]
"""

import json
import sys
from typing import Any

import gymnasium as gym
import numpy as np
from record import FOLDER, describe

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 3
STEPS = 3

# Changes to the pose at rest, as {index in qpos and then qvel: value}, on either side of each
# termination and past each clip.
EDGES: dict[str, list[dict[int, float]]] = {
    "HalfCheetah": [{1: 0.5, 2: 3.1, 12: 20}],
    "Hopper": [
        *({1: height, 3: -2, 4: -2.5, 5: 0.7} for height in (0.695, 0.705)),
        *({1: 2, 2: pitch} for pitch in (-0.205, -0.195, 0.195, 0.205)),
        *({1: 3.0, 6: speed} for speed in (99.0, -101.0)),
    ],
    "Walker2d": [
        *({1: height, 3: -1.5, 6: -1.5} for height in (0.795, 0.805, 1.995, 2.005)),
        *({1: 1.6, 2: pitch, 9: 15 * pitch} for pitch in (-1.02, -0.98, 0.98, 1.02)),
    ],
    "Ant": [
        *({2: height} for height in (1.0, 1.02)),
        *({2: height, 3: 0, 4: 1} for height in (-0.1, 0.2)),
    ],
    "Humanoid": [
        *({2: height} for height in (1.99, 2.01)),
        *({2: height, 3: 0.7, 5: 0.7} for height in (0.99, 1.01)),
        {2: 1.25, 26: -30},
    ],
}


def trial(env: Any, state: Any, actions: Any) -> dict[str, Any]:
    """From a reset to `state`: each step's reward and termination, and the last observation."""
    env.reset()
    env.set_state(state[: env.model.nq], state[env.model.nq :])
    steps = []
    for action in actions:
        observation, reward, ends, _, _ = env.step(action)
        steps.append([action.tolist(), round(float(reward), 8), bool(ends)])
    return {"state": state.tolist(), "steps": steps, "observation": observation.round(8).tolist()}


def record(name: str) -> dict[str, Any]:
    """A task's spaces, starts and trials."""
    made = gym.make(f"{name}-v5")
    env, rng = made.unwrapped, np.random.default_rng(0)
    env.reset(seed=0)

    def act() -> Any:
        """Eighths are short in JSON, and exact in any precision."""
        most = int(8 * env.action_space.high[0])
        return (rng.integers(-most, most + 1, env.model.nu) / 8).astype(np.float32)

    def start() -> Any:
        env.reset()
        return env.state_vector()

    def on_the_ground() -> Any:
        env.reset()
        for _ in range(rng.integers(10, 40)):
            env.step(act())
        while env.data.ncon == 0:
            env.step(act())
        return env.state_vector().round(4)

    rest = np.concatenate([env.init_qpos, env.init_qvel])
    trials = [trial(env, on_the_ground(), [act() for _ in range(STEPS)]) for _ in range(TRIALS)]
    for edge in EDGES[name]:
        state = rest.copy()
        state[list(edge)] = list(edge.values())
        trials.append(trial(env, state, [act() / 8]))

    moves = np.array([start() - rest for _ in range(4000)])
    parts = np.split(moves, [env.model.nq], axis=1)
    return {
        "spec": {
            "observations": describe(env.observation_space),
            "actions": describe(env.action_space),
            "max_steps": made.spec.max_episode_steps,
        },
        "starts": [np.quantile(part, np.linspace(0.05, 0.95, 7)).tolist() for part in parts],
        "trials": trials,
    }


if __name__ == "__main__":
    (FOLDER / "mujoco").mkdir(exist_ok=True)
    for task in EDGES:
        text = json.dumps(record(task), separators=(",", ":")).replace('{"state"', '\n{"state"')
        (FOLDER / "mujoco" / f"{task.lower()}.json").write_text(text + "\n")
