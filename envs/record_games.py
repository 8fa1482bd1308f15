"""Records the particle games of mpe2 into recordings/, for the tests of this crate.

pip install mpe2==1.2.0
python envs/record_games.py
"""

from importlib import import_module
from itertools import combinations
from typing import Any

import numpy as np
from record import FOLDER, compact, describe, rounded

STEPS = 3
# Settings by our names, each with its name in mpe2 and its value.
Variant = dict[str, tuple[str, float]]
CONTINUOUS: Variant = {"continuous": ("continuous_actions", True)}
# Fewer landmarks than there are, and more agents.
NEIGHBORS: Variant = {
    "landmark_neighbors": ("num_landmark_neighbors", 2),
    "agent_neighbors": ("num_agent_neighbors", 3),
}
# For each game: its module, and a variant with other numbers.
GAMES: dict[str, tuple[str, Variant]] = {
    "spread": ("simple_spread_v4", {"agents": ("N", 2), "local_ratio": ("local_ratio", 0.2)}),
    "speaker-listener": ("simple_speaker_listener_v4", {}),
    "adversary": ("simple_adversary_v3", {"agents": ("N", 3)}),
    "tag": (
        "simple_tag_v4",
        {
            "adversaries": ("num_adversaries", 2),
            "agents": ("num_good", 2),
            "landmarks": ("num_obstacles", 1),
        },
    ),
    "push": ("simple_push_v3", {}),
    "crypto": ("simple_crypto_v3", {}),
}
# Where the bodies start, as the middle and the reach of a square, and how fast they may go:
# anywhere, in a heap, at the edge, and far outside.
LAYOUTS = [([0, 0], 1.0, 2.0), ([0, 0], 0.06, 0.1), ([0.95, -1.2], 0.03, 0.1), ([-3, 0], 0.5, 1.0)]


def joint(observations: dict[str, Any]) -> Any:
    return np.concatenate(list(observations.values()))


def secrets(world: Any) -> dict[str, int]:
    """The landmarks that are the goal and the key, or 0 where the game has none."""
    first, last = world.agents[0], world.agents[-1]
    goal = getattr(first, "_goal_b", getattr(first, "_goal_a", None))
    key = getattr(last, "_key", None)
    return {
        "goal": world.landmarks.index(goal) if goal else 0,
        "key": 0 if key is None else int(np.argmax(key)),
    }


def draw_action(space: Any, rng: Any) -> Any:
    if hasattr(space, "n"):
        return int(rng.integers(space.n))
    # Eighths are exact in few digits. All zeros is a case of its own in crypto.
    return (rng.integers(9, size=space.shape) / 8 * (rng.random() > 0.2)).astype(np.float32)


def collides(world: Any) -> bool:
    """Whether two agents overlap, if any can."""
    pairs = list(combinations([agent for agent in world.agents if agent.collide], 2))
    gaps = [np.linalg.norm(a.state.p_pos - b.state.p_pos) - a.size - b.size for a, b in pairs]
    return not pairs or min(gaps) < 0


def trial(env: Any, layout: Any, rng: Any) -> tuple[dict[str, Any], bool]:
    """A few steps of random actions, and whether one of them ended in a collision."""
    env.reset(seed=int(rng.integers(1 << 30)))
    world, (middle, reach, speed) = env.unwrapped.world, layout
    for body in world.entities:
        body.state.p_pos = (middle + rng.uniform(-reach, reach, 2)).round(3)
        body.state.p_vel = rng.uniform(-speed, speed, 2).round(3) * body.movable
    start = {
        "agents": [rounded(agent.state.p_pos) for agent in world.agents],
        "velocities": [rounded(agent.state.p_vel) for agent in world.agents],
        "landmarks": [rounded(landmark.state.p_pos) for landmark in world.landmarks],
    }
    steps, collided = [], False
    for _ in range(STEPS):
        actions = {name: draw_action(env.action_space(name), rng) for name in env.agents}
        observations, rewards, *_ = env.step(actions)
        parts = np.hstack(list(actions.values())), joint(observations), list(rewards.values())
        steps.append([rounded(part) for part in parts])
        collided |= collides(world)
    return start | secrets(world) | {"steps": steps}, collided


def record(env: Any, settings: dict[str, Any], rng: Any) -> str:
    """The spaces, the limit, the first observation's moments, and the trials."""
    env.reset(seed=0)
    firsts = np.array([joint(env.reset()[0]) for _ in range(10_000)], dtype=float)
    header = {
        "settings": settings,
        "players": [
            [name, describe(env.observation_space(name)), describe(env.action_space(name))]
            for name in env.possible_agents
        ],
        "max_steps": env.unwrapped.max_cycles,
        "starts": np.stack([firsts.mean(axis=0), firsts.std(axis=0)], axis=1).round(3).tolist(),
    }
    trials, collided = zip(*(trial(env, layout, rng) for layout in LAYOUTS), strict=True)
    assert any(collided)
    lines = ",\n".join(map(compact, trials))
    return f'{compact(header)[:-1]},"trials":[\n{lines}\n]}}'


def main() -> None:
    for name, (module, numbers) in GAMES.items():
        make, rng = import_module(f"mpe2.{module}").parallel_env, np.random.default_rng(0)
        variants = [{}, CONTINUOUS, numbers] if numbers else [{}, CONTINUOUS]
        variants += [NEIGHBORS] if name == "spread" else []
        recordings = []
        for variant in variants:
            settings = {ours: value for ours, (_, value) in variant.items()}
            recordings.append(record(make(**dict(variant.values())), settings, rng))
        (FOLDER / f"{name}.json").write_text("[" + ",\n".join(recordings) + "]\n")


if __name__ == "__main__":
    main()
