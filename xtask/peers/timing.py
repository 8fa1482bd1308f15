"""What the peers' scripts share: their command line, their threads and their output."""

import argparse
import json
import os
from dataclasses import dataclass

from workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Request:
    """Train on `workload` with `threads` cores for at least `seconds`."""

    workload: Workload
    threads: int
    seconds: float


def read_request(description: str | None) -> Request:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=5.0)
    args = parser.parse_args()
    if args.threads < 1 or not args.seconds > 0:
        parser.error("--threads and --seconds must be positive")
    return Request(WORKLOADS[args.workload], args.threads, args.seconds)


def limit_cores(threads: int) -> None:
    """Keep to `threads` cores. Call it before the peer starts its thread pools."""
    # XLA sizes its pools by this. Affinity holds every other library too, where it exists.
    os.environ["NPROC"] = str(threads)
    if hasattr(os, "sched_setaffinity") and hasattr(os, "sched_getaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def speed_up_torch(threads: int) -> None:
    """Put PyTorch at its fastest. Call it after `limit_cores`."""
    import torch

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.distributions.Distribution.set_default_validate_args(False)


def speed_up_jax() -> None:
    """Put JAX at its fastest. Call it before importing that."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    # XLA stops at 256-bit vectors unless told otherwise, which costs up to a quarter with AVX-512.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")


def report(steps: int, seconds: float) -> None:
    """Print the result as `swingup bench --json` does."""
    result = {"steps": steps, "train_seconds": seconds, "steps_per_second": steps / seconds}
    print(json.dumps(result))
