"""Times a workload in PyTorch, one pass per line of input. See worker.h for the protocol."""

import argparse
from collections.abc import Callable
from pathlib import Path

from pytorch import passes, tree_models
from pytorch.layers import Weights
from pytorch.model import Model, Sizes
from pytorch.sequence_model import SequenceLstm
from pytorch.settings import CHOICES, parse_settings
from pytorch.tagger import Tagger
from pytorch.treebank import read_treebank

MODELS: dict[str, Callable[[Weights, Sizes], Model]] = {
    "binary": tree_models.BinaryTreeLstm,
    "child-sum": tree_models.ChildSumTreeLstm,
    "lstm": SequenceLstm,
    "mv-rnn": tree_models.MatrixVectorNet,
    "two-cells": tree_models.TwoKindsTreeLstm,
    "tagger": Tagger,
    "gru": tree_models.TreeGru,
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=Path, required=True, help="a file of trees as integers")
    parser.add_argument("--workload", choices=MODELS, default="binary")
    parser.add_argument("--mode", choices=("infer", "train"), default="infer")
    parser.add_argument("--limit", type=int, help="the most trees to read")
    parser.add_argument("--embed", type=int, default=300, help="the width of a word's vector")
    parser.add_argument("--hidden", type=int, default=150, help="the width of a state")
    parser.add_argument("--batch", type=int, default=64, help="trees per batch")
    parser.add_argument("--threads", type=int, default=1, help="the most threads to use")
    parser.add_argument("--cuda", action="store_true", help="run a model of trees on the GPU")
    parser.add_argument("--bfloat16", action="store_true", help="multiply in bfloat16")
    choices = ", ".join(f"{name}={'|'.join(values)}" for name, values in CHOICES.items())
    parser.add_argument("--setting", action="append", default=[], help=choices)
    return parser


def main() -> None:
    parser = make_parser()
    job = parser.parse_args()
    passes.configure(job.threads)

    try:
        treebank = read_treebank(job.trees, job.limit)
        weights = Weights(
            parse_settings(job.setting),
            job.mode == "train",
            "cuda" if job.cuda else "cpu",
            bfloat16=job.bfloat16,
        )
        sizes = Sizes(treebank.spellings, treebank.labels, job.embed, job.hidden)
        model = MODELS[job.workload](weights, sizes)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    trees = [model.prepare(tree) for tree in treebank.trees]
    batches = [trees[first : first + job.batch] for first in range(0, len(trees), job.batch)]
    passes.serve(model.loss, weights, [(batch, len(batch)) for batch in batches])


if __name__ == "__main__":
    main()
