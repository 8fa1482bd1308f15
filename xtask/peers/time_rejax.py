"""Time rejax on one workload, without start-up, compilation or evaluation."""

import time
from typing import Any

from timing import limit_cores, read_request, report, speed_up_jax
from workloads import OnPolicy, Workload

# The clock is read between compiled calls: often enough to stop on time, too seldom to cost any.
CALLS_PER_RUN = 20


def create(workload: Workload) -> Any:
    """The rejax algorithm that does this workload."""
    import rejax  # Imported late, so that its threads start on the chosen cores.

    if workload.env == "HalfCheetah-v5":
        raise ValueError("rejax cannot run MuJoCo; pass `--peer sb3`")
    layers = (workload.width, workload.width)
    shared = {
        "env": workload.env,
        "total_timesteps": workload.warm_up + workload.steps,
        "learning_rate": workload.learning_rate,
    }
    if isinstance(workload, OnPolicy):
        # rejax has no A2C, but one epoch of PPO is the same arithmetic.
        return rejax.PPO.create(
            **shared,
            agent_kwargs={"activation": "relu", "hidden_layer_sizes": layers},
            num_envs=workload.copies,
            num_steps=workload.rollout,
            num_minibatches=workload.copies * workload.rollout // workload.batch,
            num_epochs=workload.epochs,
        )
    shared |= {
        "agent_kwargs": {"activation": "relu"},
        "buffer_size": workload.replay,
        "fill_buffer": workload.warm_up,
        "batch_size": workload.batch,
    }
    if workload.algorithm == "sac":
        return rejax.SAC.create(**shared, hidden_layer_sizes=layers, polyak=0.995)
    if layers != (64, 64):
        raise ValueError("rejax fixes DQN's hidden layers at 2×64")
    return rejax.DQN.create(**shared, ddqn=True, target_update_freq=500, polyak=0.0)


def train(workload: Workload, least_seconds: float) -> tuple[int, float]:
    """Repeat the workload until the time is up, and return the steps and seconds taken."""
    import jax

    algorithm = create(workload)

    # This is the inner loop of rejax's `train`, which would also initialise and evaluate.
    def iterate(state: Any, count: int) -> Any:
        return jax.lax.fori_loop(0, count, lambda _, s: algorithm.train_iteration(s), state)

    advance = jax.jit(iterate)
    start = advance(algorithm.init_state(jax.random.PRNGKey(0)), workload.warm_up)
    # The first call settles the state's types, so the second may compile again.
    jax.block_until_ready(advance(start, 1))

    stride = workload.copies * workload.rollout if isinstance(workload, OnPolicy) else 1
    iterations = workload.steps // stride
    state, left, steps = start, iterations, 0
    began = time.perf_counter()
    while True:
        count = min(left, max(1, iterations // CALLS_PER_RUN))
        state = jax.block_until_ready(advance(state, count))
        steps += count * stride
        left -= count
        seconds = time.perf_counter() - began
        if seconds >= least_seconds:
            return steps, seconds
        if left == 0:
            state, left = start, iterations


if __name__ == "__main__":
    request = read_request(__doc__)
    limit_cores(request.threads)
    speed_up_jax()
    report(*train(request.workload, request.seconds))
