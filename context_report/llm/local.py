"""The `transformers` provider: open weights, run in this process with no key."""

import hashlib
import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError, UnavailableError
from context_report._util.missing_packages import install_advice
from context_report.llm.failures import brief, failed
from context_report.llm.protocol import Answer, Ending, Model, Prompt, Usage
from context_report.llm.replies import answer_of

_NO_LIMIT = 10**9
_PLACEHOLDER = "\0prompt\0"
_MODEL_FILES = {".bin", ".jinja", ".json", ".model", ".safetensors", ".txt"}
_SAMPLED_BYTES = 1 << 22


class LocalProvider:
    """Loads a model's weights once, and answers prompts in batches."""

    concurrency = 1

    def __init__(self, model: Model) -> None:
        if model.revision and Path(model.id).is_dir():
            raise InputError(f"{model.label}: a folder has no revision to choose. Remove revision")
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise UnavailableError(f"the transformers provider needs the `local` extra. {install_advice('local')}")
        self.batch = model.concurrency or 16
        self._max_tokens = model.max_tokens or 256
        self._temperature = 0.7 if model.temperature is None else model.temperature
        try:
            with _quiet():
                self._tokenizer, self._network, self._revision = _load(model)
        except Exception as error:  # The loaders share no family of exceptions.
            raise UnavailableError(
                f"{model.label} can't be loaded: {brief(str(error))} Check the name and revision, or download the "
                "model and give its folder as the id. Code that comes with a model is never run"
            ) from error
        config = self._network.config.get_text_config()
        self._context = getattr(config, "max_position_embeddings", None) or _NO_LIMIT
        stops = self._network.generation_config.eos_token_id
        self._stops = {*(stops if isinstance(stops, list) else [stops]), self._tokenizer.eos_token_id} - {None}
        self._controls = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Answer the prompts as one batch, or one by one if that fails."""
        try:
            with _quiet():
                return self._answer_together(prompts)
        except Exception as error:
            if len(prompts) == 1:
                return [failed(f"{type(error).__name__}: {error}")]
        # A batch may not fit in memory, and one bad prompt must not fail its neighbours.
        return [answer for prompt in prompts for answer in self.answer([prompt])]

    def _answer_together(self, prompts: Sequence[Prompt]) -> list[Answer]:
        from context_report.llm.batch_decoder import Row, decode

        rows = []
        for prompt in prompts:
            tokens = self._encode(prompt.text)
            room = self._context - (1 if self._network.config.is_encoder_decoder else len(tokens))
            fits = 0 < len(tokens) < self._context
            rows.append(Row(tokens, prompt.seed, min(self._max_tokens, room) if fits else 0))
        decode(self._network, rows, self._temperature, self._stops)
        return [self._read(row.prompt, row.written) for row in rows]

    def _encode(self, text: str) -> list[int]:
        """A control token that a prompt spells out stays text, or a transcript could end the judge's turn."""
        encode = self._tokenizer.encode
        if not self._tokenizer.chat_template:
            return list(encode(text, split_special_tokens=True))
        if not any(control in text for control in self._controls):
            return list(encode(self._chat(text), add_special_tokens=False))
        before, after = (
            encode(part, add_special_tokens=False) for part in self._chat(_PLACEHOLDER).split(_PLACEHOLDER)
        )
        return [*before, *encode(text, add_special_tokens=False, split_special_tokens=True), *after]

    def _chat(self, text: str) -> str:
        turns = [{"role": "user", "content": text}]
        return str(self._tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False))

    def _read(self, prompt: list[int], written: list[int]) -> Answer:
        if not written:
            return failed(f"the prompt has {len(prompt)} tokens, and this model takes 1 to {self._context - 1}")
        stopped = written[-1] in self._stops
        text = self._tokenizer.decode(written[:-1] if stopped else written, skip_special_tokens=True)
        ending: Ending = "complete" if stopped else "truncated"
        return answer_of(text, ending, Usage(len(prompt), len(written)), self._revision)


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the library's bars and advice, and leave a notebook's own settings as they were."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _load(model: Model) -> tuple[Any, Any, str]:
    import torch
    import transformers
    from transformers.utils import cached_file

    options: dict[str, Any] = {"trust_remote_code": False}
    if Path(model.id).is_dir():
        revision = folder_digest(Path(model.id))
    else:
        # The cache names a snapshot by its commit. Loading by it keeps every file from the same one.
        revision = options["revision"] = Path(cached_file(model.id, "config.json", revision=model.revision)).parent.name
    config = transformers.AutoConfig.from_pretrained(model.id, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.id, **options)
    kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    if torch.cuda.is_available():
        device = "cuda"
    elif torch.backends.mps.is_available():
        device = "mps"
    else:
        device = "cpu"
    dtype = torch.float32 if device == "cpu" else "auto"
    network, loading = kind.from_pretrained(model.id, dtype=dtype, output_loading_info=True, **options)
    missing = loading["missing_keys"]
    if missing:  # The library fills them with random numbers, and only warns.
        raise ValueError(f"it lacks {len(missing)} of its weights, such as {min(missing)}.")
    return tokenizer, network.to(device).eval(), revision


def folder_digest(folder: Path) -> str:
    """Digest a folder of weights by the name, the size and both ends of each file.

    That tells two fine-tunes apart without reading gigabytes.
    """
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_FILES and path.is_file():
            size = path.stat().st_size
            digest.update(f"{path.name}\0{size}\0".encode())
            with path.open("rb") as file:
                digest.update(file.read(_SAMPLED_BYTES))
                file.seek(max(file.tell(), size - _SAMPLED_BYTES))
                digest.update(file.read())
    return f"folder:{digest.hexdigest()[:40]}"
