"""Time SBX, which is Stable-Baselines3 in JAX, without start-up, compilation or evaluation."""

from dataclasses import replace
from typing import Any

from time_sb3 import create_in, train
from timing import limit_cores, read_request, report, speed_up_jax, speed_up_torch
from workloads import OnPolicy, Workload


def create(workload: Workload) -> Any:
    """The SBX model that does this workload."""
    # Imported late, so that their threads start on the chosen cores.
    import jax
    import sbx

    if isinstance(workload, OnPolicy):
        # SBX has no A2C, but one epoch of PPO is the same arithmetic.
        workload = replace(workload, algorithm="ppo")
    network = {"activation_fn": getattr(jax.nn, workload.activation.lower())}
    model = create_in(sbx, workload, network)
    # Its first updates compile.
    model.learn(workload.warm_up + 2)
    return model


if __name__ == "__main__":
    request = read_request(__doc__)
    limit_cores(request.threads)
    speed_up_jax()
    speed_up_torch(request.threads)
    report(*train(create, request.workload, request.seconds))
