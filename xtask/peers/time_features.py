"""Time one feature in Swingup's Python package or in its peer, on the same Python environment.

masks      PPO on a knapsack, beside sb3-contrib's MaskablePPO
images     PPO on a Dict with an image, beside Stable-Baselines3's MultiInputPolicy
memory     recurrent PPO on Pendulum without its velocity, beside sb3-contrib's RecurrentPPO
hindsight  DQN on Stable-Baselines3's BitFlippingEnv, beside its HerReplayBuffer

The library `none` steps the environment alone.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

from feature_envs import Beacon, Knapsack, pendulum_without_velocity
from timing import limit_cores, report, speed_up_torch

COPIES, ROLLOUT, EPOCHS, BATCH, HIDDEN, MEMORY = 8, 128, 4, 256, [64, 64], 64
CONVOLUTIONS = [{"filters": 16, "size": 4, "stride": 2}, {"filters": 32, "size": 3, "stride": 2}]
# For hindsight replay, whose warm-up is timed too.
BITS, WARM_UP, REPLAY_BATCH = 20, 100, 64


def bit_flipping() -> Any:
    """Stable-Baselines3's own goal task."""
    from stable_baselines3.common.envs import BitFlippingEnv

    return BitFlippingEnv(BITS, max_steps=BITS)


ENVS: dict[str, Callable[[], Any]] = {
    "masks": Knapsack,
    "images": Beacon,
    "memory": pendulum_without_velocity,
    "hindsight": bit_flipping,
}


def ours(args: argparse.Namespace) -> float:
    """The seconds that Swingup trains for."""
    import swingup

    config: dict[str, Any] = {"network.hidden": HIDDEN, "eval.every": 0, "eval.final_episodes": 0}
    if args.feature == "hindsight":
        config["agent"] = {"batch_size": REPLAY_BATCH, "double": False}
        config["agent.replay.warm_up"] = WARM_UP
    else:
        agent = {"rollout": ROLLOUT, "epochs": EPOCHS, "batch_size": BATCH}
        config |= {"workers": COPIES, "agent": agent}
        config |= {"agent.learning_rate": 5e-4, "agent.critic_learning_rate": 3e-3}
    if args.feature == "images":
        config |= {"network.convolutions": CONVOLUTIONS, "network.precision": args.precision}
    if args.feature == "memory":
        config |= {"network.recurrent": True, "network.recurrent_size": MEMORY}
    run = swingup.train(
        "dqn" if args.feature == "hindsight" else "ppo",
        ENVS[args.feature],
        steps=args.steps,
        config=config,
        threads=args.threads,
        out=False,
        progress=False,
    )
    return run.train_seconds


def convolutions() -> Any:
    """A features extractor with Swingup's trunk: convolutions, joined by the other part."""
    import torch
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    class Trunk(BaseFeaturesExtractor):  # type: ignore[misc]
        def __init__(self, space: Any) -> None:
            layers: list[Any] = []
            channels, side, _ = space["image"].shape
            for filters, size, stride in (layer.values() for layer in CONVOLUTIONS):
                layers += [torch.nn.Conv2d(channels, filters, size, stride), torch.nn.ReLU()]
                channels, side = filters, (side - size) // stride + 1
            super().__init__(space, channels * side * side + space["place"].shape[0])
            self.layers = torch.nn.Sequential(*layers, torch.nn.Flatten())

        def forward(self, seen: Any) -> Any:
            return torch.cat([self.layers(seen["image"]), seen["place"]], dim=1)

    return Trunk


def peer(args: argparse.Namespace) -> float:
    """The seconds that Stable-Baselines3 or sb3-contrib trains for."""
    import torch
    from sb3_contrib import MaskablePPO, RecurrentPPO
    from stable_baselines3 import DQN, PPO, HerReplayBuffer
    from stable_baselines3.common.vec_env import DummyVecEnv

    speed_up_torch(args.threads)
    network: dict[str, Any] = {"net_arch": HIDDEN, "activation_fn": torch.nn.ReLU}
    network["optimizer_kwargs"] = {"fused": True}
    shared = {"policy_kwargs": network, "seed": 0, "device": "cpu"}
    ppo = {"n_steps": ROLLOUT, "n_epochs": EPOCHS, "batch_size": BATCH, "learning_rate": 5e-4}
    envs = DummyVecEnv([ENVS[args.feature]] * (1 if args.feature == "hindsight" else COPIES))
    model: Any
    if args.feature == "masks":
        model = MaskablePPO("MultiInputPolicy", envs, **ppo, **shared)
    elif args.feature == "images":
        network |= {"features_extractor_class": convolutions(), "share_features_extractor": False}
        model = PPO("MultiInputPolicy", envs, **ppo, **shared)
    elif args.feature == "memory":
        network["lstm_hidden_size"] = MEMORY
        model = RecurrentPPO("MlpLstmPolicy", envs, **ppo, **shared)
    else:
        replay = {"learning_starts": WARM_UP, "batch_size": REPLAY_BATCH, "buffer_size": 200_000}
        replay |= {"train_freq": 1, "replay_buffer_class": HerReplayBuffer}
        model = DQN("MultiInputPolicy", envs, **replay, **shared)
    start = time.perf_counter()
    model.learn(args.steps)
    return time.perf_counter() - start


def stepping(args: argparse.Namespace) -> float:
    """A plain loop over one copy, which takes the first legal action or a random one."""
    env = ENVS[args.feature]()
    actions = [env.action_space.sample() for _ in range(args.steps)]
    env.reset(seed=0)
    start = time.perf_counter()
    for action in actions:
        taken = env.mask.argmax() if args.feature == "masks" else action
        _, _, terminated, truncated, _ = env.step(taken)
        if terminated or truncated:
            env.reset()
    return time.perf_counter() - start


def main() -> None:
    """Do the job that the command line names."""
    libraries = {"swingup": ours, "sb3": peer, "none": stepping}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("feature", choices=ENVS)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("--steps", type=int, default=10_240, help="a multiple of 1,024")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32", help="of images")
    args = parser.parse_args()
    limit_cores(args.threads)
    report(args.steps, libraries[args.library](args))


if __name__ == "__main__":
    main()
