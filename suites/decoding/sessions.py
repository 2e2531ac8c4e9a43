"""Feeding a decoder token by token: without a cache, with one that grows, or through a static step."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from speechbench.contract.errors import Mismatch

from .transformer import Decoder

if TYPE_CHECKING:
    from .handover import HandedOver


class Session(ABC):
    """The decoding of one batch. Each item of `memory` may have several rows, its beams, next to each other."""

    @abstractmethod
    def feed(self, tokens: Tensor) -> Tensor:
        """The prompt at first, then one token a call: (rows, length, streams). Returns the next logits."""

    @abstractmethod
    def reorder(self, rows: Tensor) -> None:
        """Let each row go on from the history of another beam of its item."""


#: From the encoder's output and the most tokens that will be fed.
OpenSession = Callable[[Tensor, int], Session]


class Recomputing(Session):
    """Every step starts from nothing, the memory's keys and values included."""

    def __init__(self, decoder: Decoder, memory: Tensor, capacity: int) -> None:
        self._decoder, self._memory = decoder, memory
        self._tokens: Tensor | None = None

    def feed(self, tokens: Tensor) -> Tensor:
        decoder, shape = self._decoder, self._decoder.shape
        self._tokens = whole = tokens if self._tokens is None else torch.cat([self._tokens, tokens], dim=1)
        attend = functools.partial(scaled_dot_product_attention, is_causal=True, scale=shape.scale)
        return decoder.predict(whole, slice(whole.shape[1]), [attend] * shape.layers, decoder.remember(self._memory))

    def reorder(self, rows: Tensor) -> None:
        assert self._tokens is not None
        self._tokens = self._tokens[rows]


class Cached(Session):
    """Keys and values are written in place, and attention reads as many as there are."""

    def __init__(self, decoder: Decoder, memory: Tensor, capacity: int) -> None:
        self._decoder, self._capacity = decoder, capacity
        self._remembered = decoder.remember(memory)
        self._length = 0
        self._attends = [functools.partial(self._attend, 2 * layer) for layer in range(decoder.shape.layers)]

    def feed(self, tokens: Tensor) -> Tensor:
        if self._length == 0:
            shape = self._decoder.shape
            self._cache = self._allocate(2 * shape.layers, len(tokens), shape.heads, self._capacity, shape.head_width)
            self._past = self._cache.unbind()
        positions = slice(self._length, self._length + tokens.shape[1])
        logits = self._decoder.predict(tokens, positions, self._attends, self._remembered)
        self._length = positions.stop
        return logits

    def reorder(self, rows: Tensor) -> None:
        filled = self._cache[:, :, :, : self._length]
        filled.copy_(filled[:, rows])

    def _allocate(self, *size: int) -> Tensor:
        return self._remembered[0].new_empty(size)

    def _attend(self, index: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        start, count = self._length, query.shape[2]
        keys, values = (each.narrow(2, 0, start + count) for each in self._past[index : index + 2])
        keys.narrow(2, start, count).copy_(key)
        values.narrow(2, start, count).copy_(value)
        return scaled_dot_product_attention(query, keys, values, is_causal=count > 1, scale=self._decoder.shape.scale)


class Static(Cached):
    """The prompt goes through the eager decoder, and each later token through `step`: an optimised `forward`."""

    def __init__(self, step: HandedOver, decoder: Decoder, memory: Tensor, capacity: int) -> None:
        super().__init__(decoder, memory, capacity)
        self._step = step

    def feed(self, tokens: Tensor) -> Tensor:
        if self._length == 0:
            logits = super().feed(tokens)
            self._logits_shape = logits.shape
            # Once, and not at every step, if the step's module was cast.
            self._cache, self._remembered = self._step.cast(self._cache), list(map(self._step.cast, self._remembered))
            self._past = self._cache.unbind()
            self._positions = torch.arange(self._capacity, device=tokens.device)[:, None]
            return logits
        # Fresh tensors, whose strides and offsets are the same at every step.
        fresh = (each.clone(memory_format=torch.contiguous_format) for each in (tokens, self._positions[self._length]))
        result = self._step(*fresh, *self._past, *self._remembered)
        slot = self._cache.narrow(3, self._length, 1)
        shapes = [getattr(each, "shape", None) for each in result] if isinstance(result, (tuple, list)) else None
        if shapes != [self._logits_shape, slot.shape]:
            raise Mismatch("the decoder step's result is not the logits and the new cache entries")
        slot.copy_(result[1])
        self._length += 1
        next_logits: Tensor = result[0]
        return next_logits

    def _allocate(self, *size: int) -> Tensor:
        """Empty slots get a weight of zero, which would not hide a NaN."""
        return self._remembered[0].new_zeros(size)


def teacher_forced(session: Session, tokens: Tensor, prompt_length: int) -> Tensor:
    """The logits after the prompt and after each further token, (rows, steps, ...), fed as in generation."""
    pieces = tokens.split([prompt_length, *[1] * (tokens.shape[1] - prompt_length)], dim=1)
    return torch.stack([session.feed(piece).clone() for piece in pieces], dim=1)
