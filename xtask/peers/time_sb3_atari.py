"""Time Stable-Baselines3 on the work of `cargo bench --bench atari`, in milliseconds."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from timing import limit_cores, speed_up_torch

SCREEN = (4, 84, 84)


def create(channels_last: bool) -> Any:
    """DQN with the Atari network, and a replay buffer of noise."""
    # Imported late, so that their threads start on the chosen cores.
    import gymnasium
    import numpy as np
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.logger import Logger

    env = gymnasium.Env()
    env.observation_space = gymnasium.spaces.Box(0, 255, SCREEN, np.uint8)
    env.action_space = gymnasium.spaces.Discrete(6)
    model = sb3.DQN(
        "CnnPolicy",
        env,
        learning_rate=1e-7,
        buffer_size=1_000,
        policy_kwargs={"optimizer_kwargs": {"fused": True}},
        device="cpu",
        seed=0,
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    if channels_last:
        model.policy.to(memory_format=torch.channels_last)
    for _ in range(300):
        seen, following = (env.observation_space.sample() for _ in range(2))
        model.replay_buffer.add(seen, following, np.array(0), np.random.randn(), False, [{}])
    return model


def milliseconds(call: Callable[[], object], calls: int) -> float:
    """The mean time of a call, after two that are not counted."""
    call()
    call()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return 1e3 * (time.perf_counter() - start) / calls


def main() -> None:
    """Print one row of the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--channels-last", action="store_true", help="often faster on a CPU")
    args = parser.parse_args()
    limit_cores(args.threads)
    speed_up_torch(args.threads)
    model = create(args.channels_last)
    small, large = (
        milliseconds(partial(model.train, 1, rows), 2_048 // rows) for rows in (32, 256)
    )
    screens = model.replay_buffer.observations[:, 0]
    one, eight = (
        milliseconds(partial(model.predict, screens[:rows], deterministic=True), 800 // rows)
        for rows in (1, 8)
    )
    print(f"| {args.threads} | {small:.1f} | {large:.1f} | {one:.2f} | {eight:.2f} |")


if __name__ == "__main__":
    main()
