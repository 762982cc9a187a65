"""The LSTM over each tree's words."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_sequence, pad_sequence

from .layers import Weights, initial, initial_layer
from .model import Model, Sizes, reorder_gates
from .treebank import Tree


class SequenceLstm(Model):
    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        super().__init__(weights, sizes)
        weight, bias = initial_layer("input", sizes.embed, 4 * self.hidden)
        recurrent = initial("recurrent.weight", 4 * self.hidden, self.hidden)
        form = weights.settings["sequences"]
        self.last_states = {"loop": self.loop, "packed": self.packed, "padded": self.padded}[form]
        if form == "loop":
            self.input = weights.linear(weight, bias)
            self.recurrent = weights.product(recurrent)
            return
        # nn.LSTM has the output gate last, and a second bias.
        self.lstm = torch.nn.LSTM(sizes.embed, self.hidden).requires_grad_(False)
        self.lstm.bias_hh_l0.zero_()
        for name, value in {"weight_ih": weight, "weight_hh": recurrent, "bias_ih": bias}.items():
            setattr(self.lstm, f"{name}_l0", weights.add(reorder_gates(value, (0, 1, 3, 2))))

    def prepare(self, tree: Tree) -> Tensor:
        """The root's label, then the words."""
        return torch.tensor([tree[-1].label, *(node.word for node in tree if node.word >= 0)])

    def states_and_labels(self, batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        longest_first = sorted(batch, key=len, reverse=True)
        labels = torch.stack([sample[0] for sample in longest_first])
        return self.last_states([sample[1:] for sample in longest_first]), labels

    def loop(self, sentences: list[Tensor]) -> Tensor:
        """One product for all the inputs, then one per step for the sentences still running."""
        hidden = self.hidden
        words = pack_sequence(sentences)
        steps = self.input(self.embedding(words.data)).split_with_sizes(words.batch_sizes.tolist())
        h = c = torch.zeros(len(sentences), hidden)
        finished = []
        for step, gates in enumerate(steps):
            if (running := gates.shape[0]) < h.shape[0]:
                h, last = h.split_with_sizes([running, h.shape[0] - running])
                c = c[:running]
                finished.append(last)
            if step > 0:
                gates = self.recurrent(h).add_(gates)
            sigmoids, u = gates.split_with_sizes([3 * hidden, hidden], 1)
            i, f, o = sigmoids.sigmoid().chunk(3, 1)
            c = (i * u.tanh()).addcmul_(f, c)
            h = o * c.tanh()
        return torch.cat([h, *reversed(finished)])

    def packed(self, sentences: list[Tensor]) -> Tensor:
        words = pack_sequence(sentences)
        _, (h, _) = self.lstm(PackedSequence(self.embedding(words.data), words.batch_sizes))
        return h[0]

    def padded(self, sentences: list[Tensor]) -> Tensor:
        """Wastes arithmetic on the padding, but runs as one fused oneDNN kernel."""
        words = pad_sequence(sentences)
        states, _ = self.lstm(self.embedding(words.view(-1)).view(*words.shape, -1))
        ends = torch.tensor([len(sentence) - 1 for sentence in sentences])
        return states[ends, torch.arange(len(sentences))]
