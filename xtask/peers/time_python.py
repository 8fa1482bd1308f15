"""Time Swingup's Python package, which must be installed beside the peers.

gymnasium  a workload on Gymnasium's own environment, to set beside time_sb3.py
stepping   the same environments alone, with no agent
built-in   a workload on the built-in environment, to set beside `swingup bench`
act        calls of `policy.act`, for a 2x64 network
pong       PPO on ale-py's Pong, with the Atari network
pong-sb3   the same in Stable-Baselines3
"""

import argparse
import time
import timeit
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import limit_cores, report, speed_up_torch
from workloads import WORKLOADS

SETTINGS = Path(__file__).parents[2] / "crates/swingup/workloads"
QUIET: dict[str, Any] = {"out": False, "progress": False}
UNSCORED: dict[str, Any] = {"eval.every": 0, "eval.final_episodes": 0}
# RL Zoo's settings for Atari.
COPIES, ROLLOUT, EPOCHS, BATCH = 8, 128, 4, 256

Timing = tuple[int, float]


def train(name: str, threads: int, prefix: str = "") -> Timing:
    """One run of a workload. As in `swingup bench`, the warm-up steps do not count."""
    import swingup

    workload = WORKLOADS[name]
    config = tomllib.loads((SETTINGS / f"{name}.toml").read_text()) | UNSCORED
    env = prefix + workload.env
    run = swingup.train(config["algorithm"], env, config=config, threads=threads, **QUIET)
    return run.steps - workload.warm_up, run.train_seconds


def stepping(name: str) -> Timing:
    """A plain loop over the workload's environments, with the actions drawn beforehand."""
    import gymnasium

    workload = WORKLOADS[name]
    copies = getattr(workload, "copies", 1)
    envs = [gymnasium.make(workload.env, disable_env_checker=True) for _ in range(copies)]
    actions = [envs[0].action_space.sample() for _ in range(workload.steps // copies)]
    for env in envs:
        env.reset(seed=0)
    start = time.perf_counter()
    for action in actions:
        for env in envs:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
    return len(actions) * copies, time.perf_counter() - start


def act() -> Timing:
    """Calls on one observation of Pendulum."""
    import swingup

    config = {"preset": False, "network.hidden": [64, 64], **UNSCORED}
    policy = swingup.train("sac", "pendulum", steps=2_000, config=config, **QUIET).policy
    names = {"policy": policy, "seen": swingup.make("pendulum").reset(seed=0)[0]}
    return 500_000, timeit.timeit("policy.act(seen)", number=500_000, globals=names)


def make_pong() -> Any:
    """Four stacked grey frames of 84x84 pixels, with each action held for four frames."""
    import gymnasium
    from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

    return FrameStackObservation(
        AtariPreprocessing(gymnasium.make("ale_py:ALE/Pong-v5", frameskip=1)), 4
    )


def pong(threads: int, steps: int, precision: str) -> Timing:
    """Whole cycles of acting and learning."""
    import swingup

    agent = {"learning_rate": 2.5e-4, "clip": 0.1, "entropy_weight": 0.01}
    agent |= {"rollout": ROLLOUT, "epochs": EPOCHS, "batch_size": BATCH, "shared_trunk": True}
    network = {"hidden": [512], "activation": "relu", "precision": precision}
    config = {"workers": COPIES, "agent": agent, "network": network, **UNSCORED}
    run = swingup.train("ppo", make_pong, steps=steps, config=config, threads=threads, **QUIET)
    return run.steps, run.train_seconds


def pong_sb3(threads: int, steps: int) -> Timing:
    """The same cycles, with PyTorch at its fastest."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    speed_up_torch(threads)
    model = PPO(
        "CnnPolicy",
        DummyVecEnv([make_pong] * COPIES),
        n_steps=ROLLOUT,
        n_epochs=EPOCHS,
        batch_size=BATCH,
        learning_rate=2.5e-4,
        clip_range=0.1,
        ent_coef=0.01,
        policy_kwargs={"optimizer_kwargs": {"fused": True}},
        device="cpu",
    )
    # Resets the environments, which is no part of our figure either.
    model.learn(0)
    start = time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    return steps, time.perf_counter() - start


def main() -> None:
    """Do the job that the command line names."""
    args: argparse.Namespace
    jobs: dict[str, Callable[[], Timing]] = {
        "gymnasium": lambda: train(args.workload, args.threads, "gymnasium:"),
        "stepping": lambda: stepping(args.workload),
        "built-in": lambda: train(args.workload, args.threads),
        "act": act,
        "pong": lambda: pong(args.threads, args.rollouts * COPIES * ROLLOUT, args.precision),
        "pong-sb3": lambda: pong_sb3(args.threads, args.rollouts * COPIES * ROLLOUT),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("workload", nargs="?", choices=WORKLOADS, default="ppo-small")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rollouts", type=int, default=3, help="of Pong")
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32", help="of Pong")
    args = parser.parse_args()
    limit_cores(args.threads)
    report(*jobs[args.job]())


if __name__ == "__main__":
    main()
