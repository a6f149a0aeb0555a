"""An embedding model that can be trained: the weights of the ONNX file that Baton runs, plus a low-rank adapter."""

import struct
from itertools import groupby

import onnx
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

DIMENSIONS = 384
HEADS = 12
MOST_TOKENS = 64
# As in src/intent/adapter.rs.
RANK = 16


class Matrix:
    """One of the model's 8-bit weight matrices. Its adapter adds `down @ up`."""

    def __init__(self, name: str, tensors: dict[str, Tensor]) -> None:
        self.name = name
        self.step = tensors[name.replace("_quantized", "_scale")]
        self.weights = dequantized(name.removesuffix("_quantized"), tensors)
        rows, columns = self.weights.shape
        self.down = torch.randn(rows, RANK) / rows**0.5
        self.up = torch.zeros(RANK, columns)

    def adapter_bytes(self, strength: float) -> bytes:
        """The record that src/intent/adapter.rs reads. The product counts in steps of the 8-bit weights."""
        factors = [self.down.detach(), self.up.detach() / self.step]
        scales = [float(factor.abs().max()) / 127 for factor in factors]
        header = struct.pack("<32sHHf", self.name.encode(), *self.weights.shape, strength * scales[0] * scales[1])
        rounded = [(factor / scale).round().to(torch.int8) for factor, scale in zip(factors, scales, strict=True)]
        return header + b"".join(factor.numpy().tobytes() for factor in rounded)


def dequantized(name: str, tensors: dict[str, Tensor]) -> Tensor:
    return (tensors[f"{name}_quantized"] - tensors[f"{name}_zero_point"]) * tensors[f"{name}_scale"]


class Encoder:
    """BERT, with mean pooling. Only the layers from `first_tuned_layer` have an adapter."""

    def __init__(self, model_path: str, tokenizer_path: str, first_tuned_layer: int) -> None:
        graph = onnx.load(model_path).graph
        self.tensors = {own.name: torch.tensor(onnx.numpy_helper.to_array(own)).float() for own in graph.initializer}
        self.matrices = {
            ".".join(node.name.split("/")[1:-1]): Matrix(node.input[1], self.tensors)
            for node in graph.node
            if node.op_type == "MatMulInteger" and node.input[1] in self.tensors
        }
        layer_of = {name: int(name.split(".")[2]) for name in self.matrices}
        self.layers = max(layer_of.values()) + 1
        self.tuned = [matrix for name, matrix in self.matrices.items() if layer_of[name] >= first_tuned_layer]
        self.parameters = [factor.requires_grad_() for matrix in self.tuned for factor in (matrix.down, matrix.up)]
        self.words, self.positions, self.types = (
            dequantized(f"embeddings.{name}_embeddings.weight", self.tensors)
            for name in ("word", "position", "token_type")
        )
        self.tokenizer = Tokenizer.from_file(tokenizer_path)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)

    def embed(self, texts: list[str], dropout: float = 0.0) -> Tensor:
        """A unit vector for each text. The tokens of all texts are laid end to end, so no time goes on padding."""
        encodings = [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]
        order = sorted(range(len(texts)), key=lambda index: len(encodings[index]))
        encodings = [encodings[index] for index in order]
        shapes = [(len(list(group)), length) for length, group in groupby(encodings, len)]
        ids = [token for encoding in encodings for token in encoding]
        places = [place for encoding in encodings for place in range(len(encoding))]

        states = self.normalized("embeddings", self.words[ids] + self.positions[places] + self.types[0])
        states = functional.dropout(states, dropout)
        for layer in range(self.layers):
            states = self.layer(f"encoder.layer.{layer}", states, shapes)
        # Like Baton, this leaves out the marks at the start and the end.
        sums = torch.cat([group[:, 1:-1].sum(1) for group in by_length(states, shapes)])
        return functional.normalize(sums)[torch.tensor(order).argsort()]

    def layer(self, name: str, states: Tensor, shapes: list[tuple[int, int]]) -> Tensor:
        parts = [self.linear(f"{name}.attention.self.{part}", states) for part in ("query", "key", "value")]
        groups = zip(*(by_length(part, shapes) for part in parts), strict=True)
        attended = self.linear(f"{name}.attention.output.dense", torch.cat([attend(*group) for group in groups]))
        states = self.normalized(f"{name}.attention.output", states + attended)
        hidden = functional.gelu(self.linear(f"{name}.intermediate.dense", states))
        return self.normalized(f"{name}.output", states + self.linear(f"{name}.output.dense", hidden))

    def linear(self, name: str, states: Tensor) -> Tensor:
        matrix = self.matrices[name]
        untuned = torch.addmm(self.tensors[f"{name}.bias"], states, matrix.weights)
        return torch.addmm(untuned, states @ matrix.down, matrix.up)

    def normalized(self, name: str, states: Tensor) -> Tensor:
        weight, bias = self.tensors[f"{name}.LayerNorm.weight"], self.tensors[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(states, (DIMENSIONS,), weight, bias, eps=1e-12)


def by_length(states: Tensor, shapes: list[tuple[int, int]]) -> list[Tensor]:
    """Splits tokens into batches. A shape is a number of texts, and the length that they share."""
    groups = states.split([texts * length for texts, length in shapes])
    return [group.view(*shape, DIMENSIONS) for group, shape in zip(groups, shapes, strict=True)]


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    heads = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in (query, key, value))
    return functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(-1, DIMENSIONS)
