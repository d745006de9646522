"""A tiny decoder and its tokenizer, as an export has them."""

import json

import onnx
from tokenizers import Tokenizer, models, pre_tokenizers

from ortmatrix.workloads.builtin.full_size import decoder
from ortmatrix.workloads.graphs import GraphWriter

WORDS = "? the a cat dog sat ran on under mat tree good bad very".split()  # noqa: SIM905
PROMPTS = ["the cat sat", "a dog ran under the tree", "good", "a very bad cat sat on the very good dog", "the mat"]


def write_tokenizer(folder, words=WORDS, **settings):
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    for name, value in settings.items():
        setattr(tokenizer, name, value)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def tiny_decoder(words=40):
    return decoder(GraphWriter(), width=16, heads=2, depth=2, words=words).model


def write_decoder(folder, model=None, end_token=None):
    folder.mkdir(exist_ok=True)
    onnx.save(model or tiny_decoder(), folder / f"{folder.name}.onnx")
    write_tokenizer(folder)
    if end_token is not None:
        (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": end_token}))
    return folder / f"{folder.name}.onnx"
