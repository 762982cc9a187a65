"""The tagger of samples/tagger, on packed sequences, over each tree's words and their labels."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_sequence

from .layers import Weights, initial
from .model import Model, Sizes
from .treebank import Tree

BYTES, BYTE_WIDTH, SPELLING_WIDTH = 256, 24, 48


def bidirectional(weights: Weights, name: str, inputs: int, hidden: int) -> torch.nn.LSTM:
    """Without the second bias, which DyNet's cell does not have."""
    lstm = torch.nn.LSTM(inputs, hidden, bidirectional=True).requires_grad_(False)
    for direction, suffix in (("forward", "l0"), ("backward", "l0_reverse")):
        getattr(lstm, f"bias_hh_{suffix}").zero_()
        for part in ("weight_ih", "weight_hh", "bias_ih"):
            shape = getattr(lstm, f"{part}_{suffix}").shape
            setattr(
                lstm, f"{part}_{suffix}", weights.add(initial(f"{name}.{direction}.{part}", *shape))
            )
    return lstm


class Tagger(Model):
    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        super().__init__(weights, sizes, outputs=2 * sizes.hidden)
        self.bytes = weights.table(initial("bytes.weight", BYTES, BYTE_WIDTH))
        self.spelling = bidirectional(weights, "spelling", BYTE_WIDTH, SPELLING_WIDTH)
        self.sentence = bidirectional(
            weights, "sentence", sizes.embed + 2 * SPELLING_WIDTH, sizes.hidden
        )
        self.spellings = pad_sequence(
            [torch.tensor(word) for word in sizes.spellings], batch_first=True
        )
        self.lengths = torch.tensor([len(word) for word in sizes.spellings])

    def prepare(self, tree: Tree) -> Tensor:
        return torch.tensor([(node.word, node.label) for node in tree if node.word >= 0])

    def states_and_labels(self, batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        longest_first = sorted(batch, key=len, reverse=True)
        tokens = pack_padded_sequence(pad_sequence(longest_first), [len(x) for x in longest_first])
        words, tags = tokens.data.unbind(1)
        inputs = torch.cat([self.embedding(words), self.read_spellings(words)], 1)
        states, _ = self.sentence(PackedSequence(inputs, tokens.batch_sizes))
        return states.data, tags

    def read_spellings(self, words: Tensor) -> Tensor:
        """Each distinct word is read once."""
        distinct, positions = words.unique(return_inverse=True)
        letters = pack_padded_sequence(
            self.spellings[distinct], self.lengths[distinct], batch_first=True, enforce_sorted=False
        )
        _, (ends, _) = self.spelling(letters._replace(data=self.bytes(letters.data)))
        return torch.cat(ends.unbind(0), 1).index_select(0, positions)
