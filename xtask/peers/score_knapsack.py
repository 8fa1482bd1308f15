"""Score Swingup's PPO or sb3-contrib's MaskablePPO on the same Python knapsack.

It prints each seed's mean share of the greedy-by-ratio rule's value, over 200 fresh knapsacks.
Each library has its own defaults, or with `--tuned` the settings of Swingup's preset.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

from feature_envs import Knapsack
from timing import speed_up_torch

COPIES, ROLLOUT, EPOCHS, BATCH, HIDDEN, GAMMA, LAMBDA = 16, 128, 2, 256, [128], 1.0, 0.5
FIRST_RATE, LAST_RATE = 3e-3, 1e-4

Act = Callable[[Any], Any]


def ours(steps: int, seed: int, is_tuned: bool) -> Act:
    """Train with Swingup."""
    import swingup

    config: dict[str, Any] = {"eval.every": 0, "eval.final_episodes": 0}
    if is_tuned:
        agent: dict[str, Any] = {"rollout": ROLLOUT, "epochs": EPOCHS, "batch_size": BATCH}
        agent |= {"gamma": GAMMA, "gae_lambda": LAMBDA, "critic_learning_rate": 3e-3}
        agent["learning_rate"] = {"from": FIRST_RATE, "to": LAST_RATE, "steps": steps}
        network = {"hidden": HIDDEN, "activation": "tanh"}
        config |= {"workers": COPIES, "agent": agent, "network": network}
    quiet: dict[str, Any] = {"threads": 1, "out": False, "progress": False}
    return swingup.train("ppo", Knapsack, steps=steps, seed=seed, config=config, **quiet).policy.act


def peer(steps: int, seed: int, is_tuned: bool) -> Act:
    """Train with sb3-contrib."""
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    speed_up_torch(1)
    settings: dict[str, Any] = {"policy_kwargs": {"optimizer_kwargs": {"fused": True, "eps": 1e-5}}}
    if is_tuned:
        settings |= {"n_steps": ROLLOUT, "n_epochs": EPOCHS, "batch_size": BATCH}
        settings |= {"gamma": GAMMA, "gae_lambda": LAMBDA}
        settings["learning_rate"] = lambda left: LAST_RATE + left * (FIRST_RATE - LAST_RATE)
        settings["policy_kwargs"]["net_arch"] = HIDDEN
    envs = DummyVecEnv([Knapsack] * (COPIES if is_tuned else 1))
    model = MaskablePPO("MultiInputPolicy", envs, seed=seed, device="cpu", **settings).learn(steps)
    return lambda seen: model.predict(seen, deterministic=True, action_masks=seen["action_mask"])[0]


def share_of_greedy(act: Act) -> float:
    """The mean share, over knapsacks that are the same for every policy."""
    env, shares = Knapsack(), []
    for episode in range(200):
        seen, _ = env.reset(seed=1_000_000 + episode)
        total, terminated = 0.0, False
        while not terminated:
            seen, reward, terminated, _, _ = env.step(int(act(seen)))
            total += reward
        shares.append(total / env.greedy_value())
    return float(np.mean(shares))


def main() -> None:
    """Train and score the seeds that the command line names."""
    libraries = {"swingup": ours, "sb3": peer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("--steps", type=int, default=102_400)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--tuned", action="store_true")
    args = parser.parse_args()
    for seed in args.seeds:
        share = share_of_greedy(libraries[args.library](args.steps, seed, args.tuned))
        print(f"seed {seed}: {share:.3f}", flush=True)


if __name__ == "__main__":
    main()
