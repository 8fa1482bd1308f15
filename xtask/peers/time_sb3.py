"""Time Stable-Baselines3 on one workload, without start-up or evaluation."""

import time
from collections.abc import Callable
from typing import Any

from timing import limit_cores, read_request, report, speed_up_torch
from workloads import OnPolicy, Workload


def create(workload: Workload) -> Any:
    """The Stable-Baselines3 model that does this workload."""
    # Imported late, so that their threads start on the chosen cores.
    import stable_baselines3
    import torch

    network = {
        "activation_fn": getattr(torch.nn, workload.activation),
        "optimizer_class": torch.optim.Adam,
        "optimizer_kwargs": {"fused": True},
    }
    return create_in(stable_baselines3, workload, network)


def create_in(sb3: Any, workload: Workload, network: dict[str, Any]) -> Any:
    """The same in any library with that interface, whose policy takes the options of `network`."""
    import gymnasium
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.vec_env import DummyVecEnv

    def build(algorithm: Any, copies: int, **settings: Any) -> Any:
        model = algorithm(
            "MlpPolicy",
            DummyVecEnv([lambda: gymnasium.make(workload.env, disable_env_checker=True)] * copies),
            learning_rate=workload.learning_rate,
            policy_kwargs={"net_arch": [workload.width, workload.width], **network},
            device="cpu",
            seed=0,
            **settings,
        )
        model.set_logger(Logger(folder=None, output_formats=[]))
        return model

    if isinstance(workload, OnPolicy):
        if workload.algorithm == "a2c":
            # A2C learns from a whole rollout at once, so the batch decides the number of copies.
            copies = workload.batch // workload.rollout
            return build(sb3.A2C, copies, n_steps=workload.rollout, use_rms_prop=False)
        return build(
            sb3.PPO,
            workload.copies,
            n_steps=workload.rollout,
            batch_size=workload.batch,
            n_epochs=workload.epochs,
        )
    replay = {
        "buffer_size": workload.replay,
        "learning_starts": workload.warm_up,
        "batch_size": workload.batch,
        "train_freq": 1,
    }
    if workload.algorithm == "sac":
        return build(sb3.SAC, 1, **replay)
    # Its DQN is not double, which spares it one forward pass.
    return build(sb3.DQN, 1, **replay, target_update_interval=500)


def run(model: Any, workload: Workload, least_seconds: float) -> tuple[int, float]:
    """Train until the workload ends or the time is up, and return the steps and seconds taken."""
    from stable_baselines3.common.callbacks import BaseCallback

    class Stopwatch(BaseCallback):  # type: ignore[misc]
        """Counts whole cycles of acting and learning, from the end of the first update."""

        def __init__(self) -> None:
            super().__init__()
            self.start: tuple[int, float] | None = None
            self.steps = 0
            self.seconds = 0.0

        def _on_rollout_start(self) -> None:
            steps, now = self.model.num_timesteps, time.perf_counter()
            if self.start is not None:
                self.steps, self.seconds = steps - self.start[0], now - self.start[1]
            elif steps > workload.warm_up:
                self.start = steps, now

        def _on_step(self) -> bool:
            return self.seconds < least_seconds

    stopwatch = Stopwatch()
    model.learn(workload.warm_up + workload.steps, stopwatch, log_interval=None)
    return stopwatch.steps, stopwatch.seconds


def train(
    make: Callable[[Workload], Any], workload: Workload, least_seconds: float
) -> tuple[int, float]:
    """Repeat the workload until the time is up."""
    steps, seconds = 0, 0.0
    while seconds < least_seconds:
        more_steps, more_seconds = run(make(workload), workload, least_seconds - seconds)
        steps += more_steps
        seconds += more_seconds
    return steps, seconds


if __name__ == "__main__":
    request = read_request(__doc__)
    limit_cores(request.threads)
    speed_up_torch(request.threads)
    report(*train(create, request.workload, request.seconds))
