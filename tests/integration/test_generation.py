"""Greedy generation through real binaries."""

import json
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from uv import find_uv_bin

from language_models import PROMPTS, WORDS, tiny_decoder, write_decoder
from ortmatrix.measure.timing.turns import ProcessSet
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Options, plan_binaries
from ortmatrix.records import Settings
from support import INFERENCE, QUICK, ROOT, TRAINING
from truths import SESSION, altered_wheel

NEW_TOKENS = 8


def without_a_cache(model, prompt):
    """Each token from the whole text so far, by ONNX's own evaluator."""
    evaluator, tokens = ReferenceEvaluator(model), [WORDS.index(word) for word in prompt.split()]
    empty = {each.name: np.zeros((1, 2, 0, 8), "float32") for each in model.graph.input[3:]}
    for _ in range(NEW_TOKENS):
        ids = np.array([tokens])
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(len(tokens))[None]}
        tokens.append(int(evaluator.run(["logits"], given | empty)[0][0, -1].argmax()))
    return tokens[-NEW_TOKENS:]


@contextmanager
def watching_turns():
    """Gives the requests of each round, by measurement."""
    rounds, requests = [], ProcessSet._requests
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ProcessSet, "_requests", lambda *given: rounds.append(requests(*given)) or rounds[-1])
        yield rounds


def generate(folder, *models, binary=INFERENCE, prompts=PROMPTS, new_tokens=NEW_TOKENS, **options):
    (folder / "prompts.txt").write_text("\n".join(prompts))
    asked = {"inputs": str(folder / "prompts.txt"), "modes": ["generate"], "new_tokens": new_tokens}
    asked |= {"settings": Settings(budget=0.2), **options}
    with watching_turns() as rounds:
        plan = plan_binaries([binary], Options(models=list(map(str, models)), **asked))
        return run(plan, RunOptions(folder / "results")).results, rounds


def test_the_cache_gives_the_tokens_of_a_loop_without_one_through_python_and_c(tmp_path):
    rows, rounds = generate(tmp_path, write_decoder(tmp_path / "d"), drivers=["python", "c"])
    expected = [without_a_cache(tiny_decoder(), prompt) for prompt in PROMPTS]
    assert len({token for tokens in expected for token in tokens}) > 3
    assert [each.answer.tokens.tolist() for each in rounds[0]] == [expected] * 2
    assert (rows[1].outputs, rows[1].generation.same_text, rows[1].generation.first_differing_token) == (
        "agree",
        1,
        None,
    )
    for row in rows:
        whole = row.generation.first_token_seconds + (NEW_TOKENS - 1) / row.generation.tokens_per_second
        assert row.steady and whole == pytest.approx(row.seconds_per_step, rel=0.02)
    assert rows[1].metrics["token_rate"].interval and rows[1].metrics["first_token"].interval


def nudged():
    model = tiny_decoder()
    table = onnx.numpy_helper.to_array(model.graph.initializer[0])
    noise = 0.15 * np.random.RandomState(1).standard_normal(table.shape).astype("float32")
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(table + noise, model.graph.initializer[0].name))
    return model


def test_texts_that_part_are_counted_and_still_timed_on_the_baselines_tokens(tmp_path):
    theirs, ours = (np.array([without_a_cache(each, one) for one in PROMPTS]) for each in (tiny_decoder(), nudged()))
    partings = [int(each.argmax()) for each in theirs != ours if each.any()]
    assert 0 < len(partings) < len(PROMPTS)
    (_, row), rounds = generate(tmp_path, write_decoder(tmp_path / "a"), write_decoder(tmp_path / "b", nudged()))
    assert row.generation.same_text == pytest.approx(1 - len(partings) / len(PROMPTS))
    assert (row.generation.first_differing_token, row.outputs, row.steady) == (min(partings), "differ", True)
    for requests in rounds:
        baseline, other = ([(feed["number"], feed["tokens"]) for feed in each["feeds"]] for each in requests.values())
        assert baseline == other and all(tokens == theirs[number, :-1].tolist() for number, tokens in other)


def test_what_follows_the_end_of_a_text_is_not_compared(tmp_path):
    texts = [(each, *(without_a_cache(model, each) for model in (tiny_decoder(), nudged()))) for each in PROMPTS]
    prompt, end = next((prompt, theirs[0]) for prompt, theirs, ours in texts if theirs != ours and theirs[0] == ours[0])
    models = write_decoder(tmp_path / "a", end_token=end), write_decoder(tmp_path / "b", nudged())
    assert generate(tmp_path, *models, prompts=[prompt])[0][1].generation.same_text == 1


def test_the_report_gives_both_speeds_and_the_text_and_gates_them(cli):
    named = "--model", write_decoder(cli.folder / "d"), "--mode", "generate", "--new-tokens", 4, "--shape"
    done = cli("compare", INFERENCE, TRAINING, *named, "sequence_length=3..9", *QUICK, "--fail-on", "differ")
    said = " ".join(done.out.split())
    assert "all 100 prompts give the same text" in said and "first token change tokens change same text" in said
    entries = json.loads(cli("report", "--format", "github-action-benchmark").out)
    assert {each["unit"] for each in entries if each["name"].endswith("token_rate")} == {"ms"}  # smaller is better
    cli("report")


def test_a_decoder_whose_logits_are_nan_earns_no_green(cli):
    model = tiny_decoder()
    first = model.graph.initializer[0]
    first.CopyFrom(onnx.numpy_helper.from_array(np.full(first.dims, np.nan, "float32"), first.name))
    named = "--model", write_decoder(cli.folder / "d", model), "--mode", "generate", "--new-tokens", 3
    assert "NaN" in cli("compare", INFERENCE, TRAINING, *named, *QUICK, "--fail-on", "differ", status=6).out


SPOILED = """

def _spoiled(run):
    def spoiled(self, binding, *more):
        run(self, binding, *more)
        logits = binding.get_outputs()[0]
        end = logits.data_ptr() + 4 * int(__import__("math").prod(logits.shape()))
        __import__("ctypes").c_float.from_address(end - 4).value = 50
    return spoiled

Session.run_with_iobinding = _spoiled(Session.run_with_iobinding)
"""


def test_one_wrong_logit_among_thousands_is_not_taken_for_rounding(cli, tmp_path_factory):
    wheel = altered_wheel(INFERENCE, tmp_path_factory.mktemp("spoiled"), {SESSION: SPOILED})
    named = "--model", write_decoder(cli.folder / "d", tiny_decoder(words=2000)), "--mode", "generate"
    row = cli("compare", INFERENCE, wheel, *named, "--new-tokens", 3, *QUICK, "--json").rows()[1]
    assert (row["divergence"]["output"], row["verdict"], row["generation"]["same_text"]) == ("logits", None, 0)


PLAIN_LOOP = """
import json, sys, time
import numpy as np, onnxruntime as ort, torch, transformers

name, folder, count, *prompts = sys.argv[1:]
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
options = ort.SessionOptions()
options.intra_op_num_threads = 1
session, texts, seconds = ort.InferenceSession(f"{folder}/model.onnx", options), [], []
pasts = [each for each in session.get_inputs() if each.name.startswith("past")]
for prompt in prompts:
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    made = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=int(count))
    texts.append(made[0, ids.shape[1] :].tolist())
for prompt in prompts * 2:
    ids, known = tokenizer(prompt, return_tensors="np").input_ids, 0
    cache = {each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), "float32") for each in pasts}
    for at in range(int(count)):
        started, total = time.thread_time(), known + ids.shape[1]
        given = {"input_ids": ids, "attention_mask": np.ones((1, total), "int64")}
        given["position_ids"] = np.arange(known, total)[None]
        logits, *presents = session.run(None, given | cache)
        ids, cache, known = logits[:, -1:].argmax(-1), dict(zip(cache, presents)), total
        seconds += [time.thread_time() - started] if at else []
print(json.dumps({"tokens": texts, "rate": len(seconds) / sum(seconds)}))
"""


@pytest.fixture(scope="module")
def optimum(tmp_path_factory):
    folder = tmp_path_factory.mktemp("optimum")
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
    wanted = "optimum-onnx", "accelerate", "onnxruntime==1.23.2"
    subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", folder, *wanted], check=True)
    return folder / "bin"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_real_export_gives_the_tokens_of_transformers_at_the_rate_of_a_plain_loop(tmp_path, optimum, name):
    export = "export", "onnx", "--model", name, "--task", "text-generation-with-past", tmp_path
    subprocess.run([optimum / "optimum-cli", *export], check=True)
    prompts = (ROOT / "examples" / "sentences.txt").read_text().splitlines()[:4]
    command = [optimum / "python", "-c", PLAIN_LOOP, name, tmp_path, "32", *prompts]
    plain = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    options = {"binary": "onnxruntime==1.23.2", "settings": Settings(budget=30, full_budget=True)}
    (row,), rounds = generate(tmp_path, tmp_path / "model.onnx", prompts=prompts, new_tokens=32, **options)
    ours = next(iter(rounds[0])).answer.tokens.tolist()
    assert [own[: len(theirs)] for own, theirs in zip(ours, plain["tokens"], strict=True)] == plain["tokens"]
    print(f"{row.generation.tokens_per_second:.1f} tokens a second, and {plain['rate']:.1f} in a plain loop")
    assert row.generation.tokens_per_second == pytest.approx(plain["rate"], rel=0.1)
