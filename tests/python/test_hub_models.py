"""Published models from Hugging Face give ONNX Runtime's results."""

import numpy as np
import onnxruntime
import pytest

import twite

MINILM = "Xenova/all-MiniLM-L6-v2"
LENGTHS = [7, 128, 33]


def peer_of(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def assert_near(actual, expected, tolerance):
    """Compares each output by its relative L2 distance."""
    for a, e in zip(actual, expected, strict=True):
        assert (a.shape, a.dtype) == (e.shape, e.dtype)
        assert np.linalg.norm(a - e) <= tolerance * np.linalg.norm(e)


def sentences(length):
    """Two rows of tokens, of which the second ends in padding."""
    tokens = np.random.default_rng(length).integers(1000, 20000, (2, length))
    mask = np.ones_like(tokens)
    mask[1, length // 2 :] = 0
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def test_minilm_at_several_lengths(hub):
    path = hub(MINILM, "onnx/model.onnx")
    session, peer = twite.Session(path), peer_of(path)
    for inputs in map(sentences, LENGTHS):
        assert_near(session.run(inputs), peer.run(None, inputs), 1e-5)


def test_quantized_minilm_is_as_near_the_float_model_as_the_peer_is(hub):
    # Its activations are quantized as it runs. One that rounds the other way changes thousands in
    # the next layer, so even the peer's own optimisation levels differ by several percent.
    exact = peer_of(hub(MINILM, "onnx/model.onnx"))
    path = hub(MINILM, "onnx/model_quantized.onnx")
    session, peer = twite.Session(path), peer_of(path)
    for inputs in map(sentences, LENGTHS):
        [expected] = exact.run(None, inputs)
        error = np.linalg.norm(peer.run(None, inputs)[0] - expected) / np.linalg.norm(expected)
        assert_near(session.run(inputs), [expected], 1.2 * error)


@pytest.mark.parametrize("repository", ["google/vit-base-patch16-224", "microsoft/resnet-50"])
def test_classifier_exported_by_pytorch(hub, repository, tmp_path):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    hub(repository, "config.json")
    folder = hub(repository, "model.safetensors").parent
    model = transformers.AutoModelForImageClassification.from_pretrained(folder).eval()
    image = np.random.default_rng(0).uniform(-1, 1, (1, 3, 224, 224)).astype(np.float32)
    path = tmp_path / "model.onnx"
    torch.onnx.export(model, (torch.from_numpy(image),), path, dynamo=True, external_data=True)
    expected = peer_of(path).run(None, {"pixel_values": image})
    assert_near(twite.Session(path).run([image]), expected, 1e-4)
