"""Folders of examples, texts and ranges of sizes, as they are read before any binary runs."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from tokenizers import Truncation

from language_models import tiny_decoder, write_decoder, write_tokenizer
from models import classifier, make_model, node, normal, save, tensor
from ortmatrix.errors import CutOff, InputError
from ortmatrix.plan.matrix.spelling import Span
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.workloads.workload import prepare_workload


def prepared(model, inputs=None, baseline=None, **spec):
    return prepare_workload(WorkloadSpec("m", str(model), inputs, train=False, **spec), baseline=baseline)


def every(workload):
    return [workload.examples[number] for number in range(len(workload.examples))]


def folder_of(folder, arrays):
    folder.mkdir()
    for name, each in arrays.items():
        np.savez(folder / name, **each)
    return folder


def encoder(folder, length="tokens", names=("input_ids", "attention_mask")):
    inputs = [tensor(name, ["batch", length], "int64") for name in names]
    nodes = [node("Gather", ["table", names[0]], ["y"])]
    return save(folder, make_model(nodes, inputs, [tensor("y", None)], {"table": np.eye(20, dtype="float32")}))


def texts(folder, content, name="texts.txt"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def test_a_folder_is_read_in_the_order_of_its_numbers_whatever_else_lies_there(tmp_path):
    arrays = {name: {"x": normal(size, 8)} for name, size in (("10", 3), ("2", 1), ("9", 2))}
    model, folder = save(tmp_path, classifier(batch="n")), folder_of(tmp_path / "data", arrays)
    clean = prepared(model, folder).record
    for stray in (".DS_Store", "._2.npz", "Thumbs.db", "README.txt", "labels.npy"):
        (folder / stray).write_bytes(b"\0\5")
    (folder / "__MACOSX").mkdir()
    workload = prepared(model, folder)
    assert [each.name for each in every(workload)] == ["2", "9", "10"]
    assert workload.record == clean and (clean.examples, clean.batch) == (3, 2)
    assert clean.notes == ["3 examples from data: x 1..3x8"]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({"x": normal(4, 7)}, r"b\.npz gives 'x' the shape 4x7"),
        ({"x": normal(4, 8, dtype="float64")}, r"'x' in .*b\.npz is float64"),
        ({"y": normal(4, 8)}, r"b\.npz has no array for the input 'x'"),
        ({"x": normal(4, 8), "labels": np.zeros(4, int)}, r"data/a\.npz has no labels, and data/b\.npz has"),
    ],
)
def test_an_example_that_does_not_fit_is_named_with_its_cause(tmp_path, bad, said):
    folder = folder_of(tmp_path / "data", {"a": {"x": normal(4, 8)}, "b": bad})
    with pytest.raises(InputError, match=said):
        prepared(save(tmp_path, classifier()), folder)


def test_plan_refuses_the_example_that_run_would(cli):
    folder_of(cli.folder / "data", {"a": {"x": normal(4, 8)}, "b": {"x": normal(4, 7)}})
    assert "b.npz" in cli("plan", "--model", save(cli.folder, classifier()), "--inputs", "data", status=2).err


def test_any_change_to_an_example_changes_the_hash_and_is_seen_during_a_run(tmp_path):
    arrays = {name: {"x": normal(4, 8), "labels": np.zeros(4, int)} for name in "ab"}
    model, folder = save(tmp_path, classifier()), folder_of(tmp_path / "data", arrays)
    before = prepared(model, folder)
    np.savez(folder / "b", **arrays["b"] | {"labels": np.ones(4, int)})
    assert prepared(model, folder).record.inputs_sha256 != before.record.inputs_sha256
    with pytest.raises(CutOff, match=r"data/b\.npz changed during the run"):
        before.examples[1]


def test_any_stretch_of_the_timing_has_all_sizes(tmp_path):
    workload = prepared(save(tmp_path, classifier(batch="n")), shapes={"n": (Span(5, 256),)})
    sizes = np.array([len(workload.examples[number].arrays["x"]) for number in workload.examples.order])
    assert (len(set(sizes)), sizes.min(), sizes.max()) == (100, 5, 256)
    assert all(abs(sizes[start : start + 10].mean() / sizes.mean() - 1) < 0.2 for start in range(90))


def test_a_float16_copy_gets_the_baselines_examples(tmp_path):
    folder = folder_of(tmp_path / "data", {name: {"x": normal(4, 8)} for name in "ab"})
    half = make_model([node("Neg", ["x"], ["y"])], [tensor("x", [4, 8], "float16")], [tensor("y", None, "float16")])
    baseline = prepared(save(tmp_path, classifier()), folder)
    other = prepared(save(tmp_path, half, "half.onnx"), folder, baseline)
    assert other.record.inputs_sha256 == baseline.record.inputs_sha256
    assert other.examples[1].arrays["x"].tobytes() == baseline.examples[1].arrays["x"].astype("float16").tobytes()


@pytest.mark.parametrize(
    "saved", ["\ufeffthe cat\r\n\r\na dog ran\r\n", "\n \nthe cat\n\t\na dog ran", "the cat\ra dog ran\r"]
)
def test_texts_are_the_same_however_they_were_saved(tmp_path, saved):
    write_tokenizer(tmp_path)
    clean = prepared(encoder(tmp_path), texts(tmp_path, "the cat\na dog ran\n"))
    assert [each.arrays["input_ids"].tolist() for each in every(clean)] == [[[1, 3]], [[2, 4, 6]]]
    assert prepared(encoder(tmp_path), texts(tmp_path, saved)).record == clean.record


def test_a_model_of_one_length_gets_padding_and_only_the_tokenizer_cuts(tmp_path, caplog):
    write_tokenizer(tmp_path)
    model, file = encoder(tmp_path, 3), texts(tmp_path, "the cat\n\na very good dog\n")
    with pytest.raises(InputError, match=r"line 3 of texts\.txt gives 'input_ids' the shape 1x4"):
        prepared(model, file)
    write_tokenizer(tmp_path, truncation=Truncation(100))
    short, long = (each.arrays for each in every(prepared(model, file)))
    assert (short["attention_mask"].tolist(), long["input_ids"].tolist()) == ([[1, 1, 0]], [[2, 13, 11]])
    assert "cuts texts to 3 tokens, such as line 3" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '\ufeffid,Text,Label\r\n7,"good, very good",1\r\n,,\r\n8,bad,0\r\n'),
        ("a.tsv", "sentence\tlabel\ngood, very good\tPOSITIVE\nbad\tnegative\n"),
    ],
)
def test_a_table_gives_texts_their_labels(tmp_path, name, content):
    write_tokenizer(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {"0": "NEGATIVE", "1": "POSITIVE"}}))
    found = every(prepared(encoder(tmp_path), texts(tmp_path, content, name)))
    assert [(each.arrays["input_ids"].tolist(), each.labels.tolist()) for each in found] == [
        ([[11, 0, 13, 11]], [1]),
        ([[12]], [0]),
    ]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.txt", "the cat\n".encode("utf-16"), "not in UTF-8"),
        ("a.txt", "\n\n", "holds no text"),
        ("a.csv", "text;label\ngood;1\n", "needs a column named text"),
        ("a.csv", "text,label\ngood,1\ngood, very,1\n", "line 3 .* has 3 columns"),
        ("a.csv", 'text,label\n"good,1\nbad,0\n', "is not CSV"),
        ("a.csv", "text,label\ngood,1\nbad,\n", r"line 3 of a\.csv has no labels"),
    ],
)
def test_texts_that_cannot_be_read_say_why(tmp_path, name, content, said):
    write_tokenizer(tmp_path)
    with pytest.raises(InputError, match=said):
        prepared(encoder(tmp_path), texts(tmp_path, content, name))


def test_a_text_of_any_length_is_cut_to_what_the_tokenizers_settings_allow(tmp_path):
    write_tokenizer(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"model_max_length": 512}')
    file = texts(tmp_path, f"text,label\n{'the cat ' * 20_000},3.8\n", "a.csv")
    assert prepared(encoder(tmp_path), file).record.shapes["input_ids"] == [1, 512]


def test_a_folder_of_the_users_is_not_taken_for_the_built_in_model_of_its_name(cli):
    write_decoder(cli.folder / "decoder")
    assert "Name the file in it" in cli("plan", "--model", "decoder", status=2).err


def test_texts_need_a_tokenizer_and_a_model_that_takes_only_tokens(tmp_path):
    file = texts(tmp_path, "the cat\n")
    with pytest.raises(InputError, match="--tokenizer"):
        prepared(encoder(tmp_path), file)
    (tmp_path / "elsewhere").mkdir()
    named = str(write_tokenizer(tmp_path / "elsewhere").parent)
    assert prepared(encoder(tmp_path), file, tokenizer=named).record.shapes["input_ids"] == [1, 2]
    with pytest.raises(InputError, match="also needs 'speaker'"):
        prepared(encoder(tmp_path, names=("input_ids", "speaker")), file, tokenizer=named)


def test_models_with_other_tokenizers_do_not_count_as_having_the_same_inputs(tmp_path):
    file, one, other = texts(tmp_path, "the cat\na dog\n"), *(write_decoder(tmp_path / name) for name in "ab")
    baseline = prepared(one, file)
    assert prepared(other, file, baseline).record.inputs_sha256 == baseline.record.inputs_sha256
    write_tokenizer(other.parent, ["?", "dog", "cat", "a", "the"])
    assert prepared(other, file, baseline).record.inputs_sha256 != baseline.record.inputs_sha256


def test_a_prompt_loses_its_padding_and_gets_an_empty_cache(tmp_path):
    model, tokens = write_decoder(tmp_path / "d"), np.array([[0, 5, 6]])
    np.savez(tmp_path / "a.npz", input_ids=tokens, attention_mask=np.array([[0, 1, 1]]))
    (arrays,) = (each.arrays for each in every(prepared(model, tmp_path / "a.npz", new_tokens=4)))
    assert (arrays["input_ids"].tolist(), arrays["position_ids"].tolist()) == ([[5, 6]], [[0, 1]])
    assert arrays["past_key_values.1.value"].shape == (1, 2, 0, 8)
    np.savez(tmp_path / "a.npz", input_ids=np.repeat(tokens, 2, 0))
    with pytest.raises(InputError, match="A prompt is one row"):
        prepared(model, tmp_path / "a.npz", new_tokens=4)


def test_the_width_of_a_cache_comes_from_genais_config_where_the_model_leaves_it_open(tmp_path):
    model = tiny_decoder()
    for each in model.graph.input[3:]:
        each.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    spec = WorkloadSpec("m", str(write_decoder(tmp_path / "d", model)), texts(tmp_path, "the cat"), train=False)
    with pytest.raises(InputError, match=r"genai_config\.json"):
        prepare_workload(replace(spec, new_tokens=2))
    config = {"model": {"eos_token_id": [3, 4], "decoder": {"head_size": 8}}}
    (tmp_path / "d" / "genai_config.json").write_text(json.dumps(config))
    workload = prepare_workload(replace(spec, new_tokens=2))
    assert (workload.record.shapes["past_key_values.0.key"], workload.end_tokens) == ([1, 2, 0, 8], (3, 4))


def test_a_model_that_cannot_generate_is_told_what_it_lacks(tmp_path):
    without_output = tiny_decoder()
    del without_output.graph.output[2]
    with_encoder = tiny_decoder()
    with_encoder.graph.input.append(tensor("encoder_hidden_states", [1, 4, 16]))
    for model, said in (
        (classifier(), "lacks the input 'input_ids'; it has 'x'"),
        (onnx.load(encoder(tmp_path)), r"lacks the input 'past_key_values\.0\.key'"),
        (without_output, r"lacks the output 'present\.0\.value'"),
        (with_encoder, "also needs 'encoder_hidden_states'"),
    ):
        with pytest.raises(InputError, match=said):
            prepared(save(tmp_path, model), new_tokens=4)
