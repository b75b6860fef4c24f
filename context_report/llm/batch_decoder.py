"""Batched decoding in which no row depends on its neighbours.

The library's `generate` draws every row from one random stream, so an answer would change with its batch and a
resumed run would differ. It also keeps computing finished rows until the longest is done.
"""

import inspect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

_CACHE_NAMES = ("cache", "past_key_values")  # The second is what older versions of the library call it.


@dataclass
class Row:
    """One prompt of a batch, as tokens, and the tokens written for it so far."""

    prompt: list[int]
    seed: int
    limit: int
    """The most tokens to write. At 0 the row is left out."""
    written: list[int] = field(default_factory=list)


def decode(network: Any, rows: Sequence[Row], temperature: float, stops: Collection[int]) -> None:
    """Fill in each row's `written`, up to and with its stop token."""
    live = [(row, torch.Generator().manual_seed(row.seed % 2**64)) for row in rows if row.limit]
    if not live:
        return
    with torch.inference_mode():
        batch = _Batch(network, [row.prompt for row, _ in live])
        while True:
            for (row, generator), logits in zip(live, batch.next_logits(), strict=True):
                row.written.append(_draw(logits, temperature, generator))
            going = [
                place
                for place, (row, _) in enumerate(live)
                if row.written[-1] not in stops and len(row.written) < row.limit
            ]
            if not going:
                return
            if len(going) < len(live):
                live = [live[place] for place in going]
                batch.keep(going)
            batch.append([row.written[-1] for row, _ in live])


def _draw(logits: Any, temperature: float, generator: Any) -> int:
    if temperature == 0:
        return int(logits.argmax())
    return int(torch.multinomial(torch.softmax(logits / temperature, dim=-1), 1, generator=generator))


class _Batch:
    """The tokens that the network has yet to read, and its cache of those that it has read."""

    def __init__(self, network: Any, prompts: Sequence[list[int]]) -> None:
        self._network = network
        self._accepted = inspect.signature(network.forward).parameters
        self._cache_name = next((name for name in _CACHE_NAMES if name in self._accepted), _CACHE_NAMES[-1])
        self._cache: Any = None
        self._encoded: Any = None
        seq2seq = network.config.is_encoder_decoder
        width = max(map(len, prompts))

        def padded(values: list[int]) -> list[int]:
            # The padding is masked, so any token will do. An encoder counts positions from the left edge.
            padding = [0] * (width - len(values))
            return values + padding if seq2seq else padding + values

        self._unread = self._tensor([padded(prompt) for prompt in prompts])
        self._mask = self._tensor([padded([1] * len(prompt)) for prompt in prompts])
        if seq2seq:
            self._encoded = network.get_encoder()(input_ids=self._unread, attention_mask=self._mask)[0]
            self._unread = self._tensor([[network.generation_config.decoder_start_token_id]] * len(prompts))

    def next_logits(self) -> Any:
        """Run the network on the unread tokens, and return each row's logits for its next token."""
        if self._encoded is not None:
            inputs = {"decoder_input_ids": self._unread, "encoder_outputs": (self._encoded,)}
        else:
            positions = (self._mask.cumsum(dim=1) - 1).clamp(min=0)[:, -self._unread.shape[1] :]
            optional = {"position_ids": positions, "logits_to_keep": 1}
            inputs = {name: value for name, value in optional.items() if name in self._accepted}
            inputs["input_ids"] = self._unread
        inputs[self._cache_name] = self._cache
        output = self._network(**inputs, attention_mask=self._mask, use_cache=True)
        self._cache = getattr(output, self._cache_name)
        return output.logits[:, -1].float().cpu()

    def keep(self, places: list[int]) -> None:
        """Drop every row but those at these places."""
        index = self._tensor(places)
        self._cache.reorder_cache(index)  # Beam search needs it, so every kind of cache has it.
        self._mask = self._mask[index]
        if self._encoded is not None:
            self._encoded = self._encoded[index]

    def append(self, tokens: list[int]) -> None:
        """Give each row one more token to read."""
        self._unread = self._tensor(tokens)[:, None]
        if self._encoded is None:
            self._mask = torch.cat([self._mask, torch.ones_like(self._unread)], dim=1)

    def _tensor(self, values: Sequence[Any]) -> Any:
        return torch.tensor(values, device=self._network.device)
