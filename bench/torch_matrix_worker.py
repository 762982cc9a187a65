"""Times a model of matrices in PyTorch, one pass per line of input. Collating is not timed."""

import argparse
import json
from pathlib import Path

import torch

from pytorch import passes
from pytorch.layers import Weights
from pytorch.matrix_models import MODELS
from pytorch.settings import parse_settings

ADAM_RATE = 1e-4  # As in matrix_worker.cpp.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=Path, required=True, help="JSON Lines")
    parser.add_argument("--workload", choices=MODELS, default="gin")
    parser.add_argument("--mode", choices=("infer", "train"), default="infer")
    parser.add_argument("--batch", type=int, default=50, help="samples per batch")
    parser.add_argument("--threads", type=int, default=1, help="the most threads to use")
    parser.add_argument("--cuda", action="store_true", help="run on the GPU")
    parser.add_argument("--setting", action="append", default=[], help="see pytorch/settings.py")
    job = parser.parse_args()
    passes.configure(job.threads)
    device = "cuda" if job.cuda else "cpu"
    try:
        adam_rate = None if job.workload == "transformer" else ADAM_RATE
        weights = Weights(parse_settings(job.setting), job.mode == "train", device, adam_rate)
        samples = [json.loads(line) for line in job.samples.read_text().splitlines()]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    model = MODELS[job.workload](weights)
    groups = [samples[first : first + job.batch] for first in range(0, len(samples), job.batch)]
    with torch.device(device):
        batches = [(model(group), len(group)) for group in groups]
    passes.serve(lambda loss: loss(), weights, batches)


if __name__ == "__main__":
    main()
