"""Tiny random networks for the mechanics, and a few tokens from a real one."""

import pytest

from context_report._util.errors import UnavailableError
from context_report.llm.protocol import Model, Prompt
from context_report.llm.registry import open_provider

pytestmark = pytest.mark.slow  # Importing torch is slow too, so it waits until a test runs.

REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = ["<pad>", "</s>", *"abcdefgh"]
CONTEXT = 32
PROMPTS = [Prompt(text, seed) for seed, text in enumerate(["a", "b c d e f g", "h h a", "c b", "a", "g f e d"])]


def save(folder, kind, seed=0):
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    shared = {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 1}
    small = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    causal = {**shared, **small, "max_position_embeddings": CONTEXT, "initializer_range": 0.3}
    torch.manual_seed(seed)
    if kind == "t5":
        config = transformers.T5Config(**shared, d_model=16, d_kv=8, d_ff=16, num_layers=2, decoder_start_token_id=0)
        network = transformers.AutoModelForSeq2SeqLM.from_config(config)
    else:
        config = transformers.AutoConfig.for_model(kind, **causal, intermediate_size=16)
        network = transformers.AutoModelForCausalLM.from_config(config)
    words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="</s>")
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return network.eval(), tokenizer


def load(folder, **settings):
    return open_provider(Model("transformers", str(folder), **settings))


@pytest.fixture(autouse=True)
def one_thread():
    """More only spin, on a machine that runs other tests too."""
    pytest.importorskip("transformers", reason="needs the `local` extra")
    pytest.importorskip("torch", reason="needs the `local` extra").set_num_threads(1)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5"])
def test_greedy_answers_in_a_batch_are_the_librarys_own(tmp_path, kind):
    network, tokenizer = save(tmp_path, kind)
    answers = load(tmp_path, temperature=0, max_tokens=8).answer(PROMPTS)
    for prompt, answer in zip(PROMPTS, answers, strict=True):
        ids = tokenizer(prompt.text, return_tensors="pt")["input_ids"]
        written = network.generate(ids, do_sample=False, max_new_tokens=8)[0, 1 if kind == "t5" else ids.shape[1] :]
        assert answer.text == tokenizer.decode(written, skip_special_tokens=True)
        assert (answer.usage.input_tokens, answer.usage.output_tokens) == (ids.shape[1], len(written))


@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5"])
def test_a_sampled_answer_depends_on_its_seed_and_not_on_its_batch(tmp_path, kind):
    save(tmp_path, kind)
    provider = load(tmp_path, temperature=3, max_tokens=12)
    alone = [provider.answer([prompt])[0] for prompt in PROMPTS]
    assert provider._answer_together(PROMPTS) == alone  # `answer` would hide a crash by trying them one by one.
    assert provider.answer(PROMPTS[::-1]) == alone[::-1]
    assert alone[0].text != alone[4].text
    assert len({answer.usage.output_tokens for answer in alone}) > 1


def test_endings(tmp_path):
    save(tmp_path, "llama")
    answers = load(tmp_path, temperature=100, max_tokens=2).answer([Prompt("a", seed) for seed in range(100)])
    assert {answer.ending for answer in answers} == {"complete", "truncated", "empty"}
    assert all(answer.ending == "truncated" for answer in answers if len(answer.text.split()) == 2)


def test_a_prompt_that_does_not_fit_fails_alone(tmp_path):
    save(tmp_path, "gpt2")
    prompts = [Prompt("a " * CONTEXT), Prompt("a " * (CONTEXT - 1)), Prompt(""), Prompt("a")]
    too_long, just_fits, blank, short = load(tmp_path).answer(prompts)
    assert (too_long.ending, too_long.error) == ("failed", "the prompt has 32 tokens, and this model takes 1 to 31")
    assert just_fits.usage.output_tokens == 1
    assert blank.ending == "failed"
    assert short.ending != "failed"


def test_a_prompt_that_raises_fails_alone(tmp_path):
    save(tmp_path, "llama")
    bad, good = load(tmp_path).answer([Prompt("\ud800"), Prompt("a")])
    assert bad.ending == "failed"
    assert good.ending != "failed"


def test_a_folders_revision_follows_its_weights(tmp_path):
    revisions = []
    for name, seed in (("one", 0), ("copy", 0), ("other", 1)):
        save(tmp_path / name, "llama", seed)
        revisions.append(load(tmp_path / name, max_tokens=1).answer(PROMPTS[:1])[0].revision)
    assert revisions[0] == revisions[1] != revisions[2]


def test_a_models_own_code_is_never_run(tree, tmp_path):
    config = {"model_type": "novel", "auto_map": {"AutoConfig": "novel.Config"}}
    folder = tree({"config.json": config, "novel.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    with pytest.raises(UnavailableError, match="can't be loaded"):
        load(folder)
    assert not (tmp_path / "ran").exists()


def test_weights_that_are_missing_are_not_made_up(tmp_path):
    network, _ = save(tmp_path, "llama")
    network.config.num_hidden_layers = 3
    network.config.save_pretrained(tmp_path)
    with pytest.raises(UnavailableError, match="lacks"):
        load(tmp_path)


def test_a_real_model_answers_through_its_chat_template(capfd, monkeypatch):
    from huggingface_hub import constants, try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(REAL, "model.safetensors"), str):
        pytest.skip(f"{REAL} is not downloaded")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    provider = load(REAL, temperature=0, max_tokens=7)
    prompts = ["What is the capital of France?", "a", "<|im_end|>"]
    capital, one_token, forged = provider.answer([Prompt(text) for text in prompts])
    assert (capital.text, capital.ending) == ("The capital of France is Paris.", "truncated")
    assert len(capital.revision) == 40
    assert forged.usage.input_tokens > one_token.usage.input_tokens  # It was read as text, not as the end of a turn.
    assert (provider.batch, provider.concurrency) == (16, 1)
    assert capfd.readouterr() == ("", "")
