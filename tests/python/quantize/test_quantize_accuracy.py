"""The quantizer's accuracy steps, on networks with planted problems, as ONNX Runtime runs them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import twite
from float_networks import convolutional
from small_models import declare, serialize

WIDTH = 32
SHAPE = [16, WIDTH]


def chain(*layers):
    """Dense layers "layer0", ... from (weights, bias), with ReLU between them."""
    nodes, weights, x = [], [], "x"
    for i, arrays in enumerate(layers):
        names = [f"w{i}", f"b{i}"]
        weights += map(numpy_helper.from_array, (a.astype(np.float32) for a in arrays), names)
        last = i == len(layers) - 1
        nodes.append(helper.make_node("Gemm", [x, *names], ["y" if last else f"s{i}"], f"layer{i}"))
        if not last:
            nodes.append(helper.make_node("Relu", [f"s{i}"], [x := f"r{i}"], f"relu{i}"))
    ends = ([declare(name, np.float32, SHAPE)] for name in "xy")
    return serialize(nodes, *ends, weights)


def benign(seed):
    rotation, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(WIDTH, WIDTH)))
    return 1.4 * rotation, np.zeros(WIDTH)


def samples(seed, count=24, low=-1, high=1):
    return list(np.random.default_rng(seed).uniform(low, high, (count, *SHAPE)).astype(np.float32))


def outside_error(model, path, data):
    options = onnxruntime.SessionOptions()
    # Its fused kernels saturate on some processors.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    sessions = (onnxruntime.InferenceSession(source, options) for source in (model, path))
    want, got = (np.array([session.run(None, {"x": x}) for x in data]) for session in sessions)
    return np.linalg.norm(got - want) / np.linalg.norm(want)


@pytest.fixture
def quantize(tmp_path):
    """Gives the report, once its error on the test data has been checked."""

    def run(model, data=None, test=None, **options):
        path, test = tmp_path / "out.onnx", test or samples(2)
        report = twite.quantize(model, path, data or samples(1), test_data=test, **options)
        assert report.outputs[0].error == pytest.approx(outside_error(model, path, test), rel=0.05)
        assert report.bytes == path.stat().st_size
        return report

    return run


def error(report):
    return report.outputs[0].error


def kept(report):
    return [layer.layers[0] for layer in report.layers if layer.kept_float]


def test_equalisation_mends_uneven_channels(quantize):
    sizes = np.geomspace(1, 100, WIDTH)
    model = chain(
        (benign(0)[0] * sizes, np.zeros(WIDTH)), (benign(1)[0] / sizes[:, None], sizes * 0)
    )
    assert error(quantize(model)) < error(quantize(model, equalize=False)) / 3


def test_bias_correction_cancels_weights_that_all_round_one_way(quantize):
    weights = np.full((WIDTH, WIDTH), 0.45 / 127) + np.eye(WIDTH)  # The small ones round to zero.
    model = chain((weights, np.zeros(WIDTH)))
    data = {"data": samples(1, low=0.5), "test": samples(2, low=0.5)}
    plain = quantize(model, correct_biases=False, **data)
    assert error(quantize(model, **data)) < error(plain) / 5


def test_a_step_that_harms_the_held_out_samples_is_left_out(quantize):
    model = chain((np.full((WIDTH, WIDTH), 0.45 / 127) + np.eye(WIDTH), np.zeros(WIDTH)))
    data = samples(1, low=0.5)
    data[-6:] = samples(3, count=6, low=-0.01, high=0.01)  # No mean error, so none to cancel.
    report = quantize(model, data)
    assert any("bias correction did not lower" in note for note in report.notes)
    assert error(report) == error(quantize(model, data, correct_biases=False))


def test_an_input_of_zeros_and_ones_keeps_fine_steps(tmp_path):
    masks = [np.float32(x > 0) for x in samples(1)]
    twite.quantize(chain(benign(0)), tmp_path / "out.tflite", masks, integer_io=True)
    scale = twite.Session(tmp_path / "out.tflite").inputs[0].quantization.scale
    assert scale == pytest.approx(1 / 255)


def test_data_that_leaves_nothing_to_quantize_is_refused(tmp_path):
    data = samples(1)
    data[0][0, 0] = np.inf
    with pytest.raises(twite.Error, match='input "x" hold infinities'):
        twite.quantize(chain(benign(0)), tmp_path / "out.tflite", data)


def test_the_rounding_errors_of_a_window_cancel(tmp_path):
    twite.quantize(convolutional(), tmp_path / "out.onnx", scheme="weights-int8")
    source, written = onnx.load_from_string(convolutional()), onnx.load(tmp_path / "out.onnx")
    arrays = {t.name: numpy_helper.to_array(t) for t in written.graph.initializer}
    stored, scales = next(
        (arrays[node.input[0]], arrays[node.input[1]])
        for node in written.graph.node
        if node.op_type == "DequantizeLinear" and arrays[node.input[0]].shape == (16, 32, 3, 3)
    )
    errors = (
        stored - numpy_helper.to_array(source.graph.initializer[2]) / scales[:, None, None, None]
    )
    assert np.mean(abs(errors.sum((2, 3))) < 0.501) > 0.95  # Plain rounding gives 0.44.


def fragile():
    """Layer 3 has huge weights on two equal channels, which cancel and crush the others."""
    layers = [benign(seed) for seed in range(7)]
    layers[2][0][:, 1] = layers[2][0][:, 0]
    layers[3][0][:2] += [[100], [-100]]
    return chain(*layers)


def test_the_fragile_layer_is_ranked_first_and_alone_kept(quantize):
    plain = quantize(fragile(), equalize=False)
    assert plain.layers[0].layers[0] == "layer3"
    assert plain.layers[0].harm > 10 * plain.layers[1].harm
    assert error(plain) > 0.2 and not kept(plain) and plain.meets_max_error is None

    report = quantize(fragile(), equalize=False, max_error=0.1)
    assert kept(report) == ["layer3"]
    assert report.meets_max_error and error(report) <= 0.1


def test_a_budget_that_only_floats_meet_is_refused(tmp_path):
    with pytest.raises(twite.MaxErrorExceeded) as raised:
        twite.quantize(fragile(), tmp_path / "out.onnx", samples(1), max_error=1e-5)
    assert any("all float" in note for note in raised.value.report.notes)


def test_the_test_data_judges_the_budget_but_chooses_no_layers(quantize):
    options = {"equalize": False, "max_error": 0.1}
    with pytest.raises(twite.MaxErrorExceeded) as raised:
        quantize(fragile(), test=samples(2, low=-5, high=5), **options)
    assert kept(raised.value.report) == ["layer3"]
    assert any("budget of 10% is not met" in note for note in raised.value.report.notes)


@pytest.mark.parametrize(("count", "tested", "apart"), [(24, 6, True), (5, 5, False)])
def test_without_test_data_some_samples_are_held_out(tmp_path, count, tested, apart):
    report = twite.quantize(fragile(), tmp_path / "out.onnx", samples(1, count))
    assert (report.test_samples, report.tested_apart) == (tested, apart)
    assert report.seconds > 0 and report.float_seconds > 0
    assert report.bytes < report.float_bytes


def test_a_budget_needs_calibration_samples(tmp_path):
    with pytest.raises(twite.Error, match="needs calibration samples"):
        twite.quantize(fragile(), tmp_path / "out.onnx", scheme="weights-int8", max_error=0.1)
