"""Stores a run of each case as `NAME-vN`, for the version N of the installed package's checkpoints.

Run it with the folder above on `PYTHONPATH`. Samples that exist are left alone.
"""

import json
import shutil
import struct
import tempfile
from pathlib import Path

from test_stored import CASES, answers

import swingup

SMALL = {"workers": 1, "network.hidden": [4], "agent.rollout": 16, "agent.learning_rate": 0.01}
CONFIG = {**SMALL, "log.every": 64, "eval.every": 0, "eval.final_episodes": 0}
FILES = ["config.toml", "checkpoint.bin", "metrics.jsonl", "policy.safetensors"]

for name, (algorithm, env, observations) in CASES.items():
    with tempfile.TemporaryDirectory() as run:
        # The callback stops the run halfway, at its first line of metrics.
        swingup.train(algorithm, env, steps=128, config=CONFIG, out=run, callback=lambda _: False)
        checkpoint = Path(run, "checkpoint.bin").read_bytes()
        (version,) = struct.unpack_from("<I", checkpoint, len("SWINGUP-CKPT"))
        folder = Path(__file__).with_name(f"{name}-v{version}")
        if folder.exists():
            continue
        folder.mkdir()
        for file in FILES:
            shutil.copy(Path(run, file), folder)
    answered = answers(swingup.Policy.load(folder), observations)
    (folder / "answers.json").write_text(json.dumps(answered) + "\n")
