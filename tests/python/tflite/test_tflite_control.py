"""Branches, loops, composites, resource variables and signatures."""

import json
from dataclasses import replace

import numpy as np
import pytest
from tflite_models import VALID, Tensor, bias, const, result, schema, tensor, weights
from tflite_programs import Program, assert_close, check_stream, frames_of, stream, stream_litert

import twite

each = pytest.mark.parametrize
X = tensor("float32", (2, 3))
FLAG = Tensor(np.bool_(True))


def count(value):
    return Tensor(np.int32(value))


def below(g, i, limit):
    return g.op("LESS", i, limit, like=FLAG)


@each("form", ["float32", "int32", "q_int8"])
def test_if(form):
    model, x = Program(), tensor(form, (2, 3))
    arguments = [x, const(tensor(form, (3,)))]
    model.branch(
        FLAG,
        arguments,
        [x, x],
        lambda g, a, b: [g.op("MAXIMUM", a, b), a],
        lambda g, a, b: [g.op("CONCATENATION", a, a, axis=0), g.op("MINIMUM", a, b)],
    )
    check_stream(model, [[np.array(flag), x.data] for flag in (True, False, True)])


def keras_rnn(steps):
    """The loop that the converter writes: gather a step, and splice the result into a list."""
    model, hidden = Program(), tensor("float32", (1, 4))
    x = tensor("float32", (6, 1, 4))
    values = [const(0), steps, x, weights("float32", (4, 4)), const(hidden), const(x)]

    def body(g, i, n, x, w, h, ys):
        row = g.op("FULLY_CONNECTED", h, w, None, keep_num_dims=False)
        h = g.op("TANH", g.op("ADD", row, g.op("GATHER", x, i, like=h, axis=0)))
        after = g.op("ADD", i, const(1))

        def vector(first, rest):
            parts = [first, const(rest), const(rest)]
            return g.op("PACK", *parts, like=const([0] * 3), values_count=3, axis=0)

        part = replace(ys, signature=(-1, -1, -1))
        head = g.op("SLICE", ys, const([0] * 3), vector(i, -1), like=part)
        tail = g.op("SLICE", ys, vector(after, 0), const([-1] * 3), like=part)
        item = g.op("RESHAPE", h, const([1, 1, 4]))
        return [after, n, x, w, h, g.op("CONCATENATION", head, item, tail, axis=0)]

    *_, h, ys = model.loop(values, lambda g, i, n, *_: below(g, i, n), body)
    model.returns(h, ys)
    return model


@each("steps", [0, 1, 6])
def test_a_loop_of_known_length_is_one_static_plan(steps):
    model = keras_rnn(const(steps))
    check_stream(model)
    assert twite.Session(bytes(model)).plan().complete


def test_a_loop_whose_length_is_data():
    model = keras_rnn(count(0))
    check_stream(model, [[np.array(n, "int32"), model.feeds[1]] for n in (6, 0, 3, 1)])


def test_a_long_loop_goes_on_from_the_trips_that_were_written_out():
    model = Program()
    model.loop(
        [const(0), X],
        lambda g, i, _: below(g, i, const(700)),
        lambda g, i, x: [g.op("ADD", i, const(1)), g.op("ADD", x, const(0.5, "float32"))],
    )
    check_stream(model, [[np.rint(X.data)]])


def test_carried_values_may_grow_and_swap():
    model = Program()
    model.loop(
        [count(0), replace(X, signature=(-1, 3)), replace(X.like(-X.data), signature=(-1, 3))],
        lambda g, i, *_: below(g, i, const(4)),
        lambda g, i, a, b: [
            g.op("ADD", i, const(1)),
            g.op("CONCATENATION", b, a, axis=0),
            g.op("NEG", a),
        ],
    )
    check_stream(model, [[np.array(n, "int32"), *model.feeds[1:]] for n in (0, 3, 4)])


@each("name", ["SLICE", "STRIDED_SLICE"])
def test_slicing_by_a_counter_needs_no_new_plan(name):
    model, i, x = Program(), count(0), tensor("float32", (5, 4, 3))
    start = model.op("PACK", i, const(1), const(0), like=const([0] * 3), values_count=3, axis=0)
    if name == "SLICE":
        model.op(name, x, start, const([1, 2, 3]), like=tensor("float32", (1, 2, 3)))
    else:
        end = model.op("ADD", start, const(1))
        masks = {"shrink_axis_mask": 1, "begin_mask": 6, "end_mask": 6}
        model.op(name, x, start, end, const([1, -1, 2]), **masks)
    frames = [[np.array(n, "int32"), x.data] for n in (0, 4, 2)]
    check_stream(model, frames)
    assert twite.Session(bytes(model)).plan().complete
    with pytest.raises(twite.Error, match=name):
        twite.Session(bytes(model)).run([np.array(5, "int32"), x.data])


def composite(model, index, *inputs):
    output = model.op("STABLEHLO_COMPOSITE", *inputs)
    op = model.graph.operators[-1]
    op.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    op.builtinOptions2 = schema.StableHLOCompositeOptionsT("acme.gate", index, [0], 0, 1)
    return output


def test_a_composite_runs_its_decomposition():
    model, w = Program(), const(tensor("float32", (3,)))
    gate = model.function([X, w], lambda g, x, w: [g.op("MUL", g.op("LOGISTIC", x), w)])
    composite(model, gate, composite(model, gate, X, w), w)
    check_stream(model)
    assert twite.Session(bytes(model)).plan().complete


def nested(depth, calls):
    graphs = [Program()]
    graphs += [Program(graphs[0], [X]) for _ in range(depth)]
    for g in graphs[:-1]:
        x = X
        for _ in range(calls):
            x = composite(g, g.index + 1, x)
    graphs[-1].op("NEG", X)
    return graphs[0]


def test_calls_are_limited():
    np.testing.assert_array_equal(twite.Session(bytes(nested(20, 1))).run([X.data]), [-X.data])
    with pytest.raises(twite.Error, match="nest more than 32"):
        twite.Session(bytes(nested(40, 1)))
    with pytest.raises(twite.Error, match="more than 200000 operators"):
        twite.Session(bytes(nested(25, 2)))
    for index, message in [(0, "subgraph 0 calls itself"), (9, "subgraph 9")]:
        model = nested(2, 1)
        model.root.subgraphs[1].operators[0].builtinOptions2.decompositionSubgraphIndex = index
        with pytest.raises(twite.Error, match=message):
            twite.Session(bytes(model))


def test_blockers_in_both_branches_are_named():
    model = Program()
    model.branch(FLAG, [X], [X], lambda g, x: [g.op("Alpha", x)], lambda g, x: [g.op("Beta", x)])
    with pytest.raises(twite.Unsupported, match=r"(?s)Alpha.*Beta"):
        twite.Session(bytes(model))


def streaming_network(form):
    """Convolutions over time, each of which keeps its past inputs in a variable."""
    model, x = Program(), tensor(form, (1, 1, 1, 8))
    past = const(tensor(form, (1, 3, 1, 8)))
    model.initialize(first=past, second=past)
    for name in ("first", "second"):
        handle = model.handle(name)
        window = model.op("CONCATENATION", model.read(handle, past), x, axis=1)
        model.assign(handle, model.op("SLICE", window, const([0, 1, 0, 0]), const([-1] * 4)))
        w = weights(form, (8, 4, 1, 8))
        options = {"padding": VALID, "stride_h": 1, "stride_w": 1}
        x = model.add("CONV_2D", [window, w, bias(x, w, 8)], result(form), **options)
    return model


@each("form", ["float32", "q_int8"])
def test_a_streaming_network_matches_frame_by_frame(form):
    model = streaming_network(form)
    check_stream(model, frames_of(model, 200), steps=1)
    assert twite.Session(bytes(model)).plan().complete


def test_microwakeword_matches_frame_by_frame(corpus):
    model = (corpus / "models/microwakeword_okay_nabu_v2_int8.tflite").read_bytes()
    rng = np.random.default_rng(0)
    frames = [[rng.integers(-128, 128, (1, 3, 40), "int8")] for _ in range(200)]
    assert_close(stream(model, frames), stream_litert(model, frames))

    # Noise is no wake word, so the score stays near zero. The number behind it varies more.
    root = schema.ModelT.InitFromPackedBuf(model, 0)
    logits = Program()
    logits.root, graph = root, root.subgraphs[0]
    graph.outputs, root.signatureDefs = graph.operators[-2].inputs, None
    expected = stream_litert(logits, frames, "BUILTIN")
    assert len(np.unique(expected)) > 10
    assert_close(stream(logits, frames), expected)


@each("passed", [True, False])
def test_subgraphs_use_variables(passed):
    model = Program()
    model.initialize(total=const(X), gain=const(0.5, "float32"))
    handles = [model.handle("total")] if passed else []

    def accumulate(g, x, *handles):
        total = handles[0] if passed else g.handle("total")
        scaled = g.op("MUL", g.read(total, X), g.read(g.handle("gain"), const(0, "float32")))
        g.assign(total, g.op("ADD", scaled, x))
        return [g.op("NEG", x)]

    def body(g, i, x, *handles):
        return [g.op("ADD", i, const(1)), *accumulate(g, x, *handles), *handles]

    _, x, *_ = model.loop([count(0), X, *handles], lambda g, i, *_: below(g, i, const(3)), body)
    (x,) = model.branch(FLAG, [x, *handles], [x], accumulate, lambda g, x, *_: [g.op("ABS", x)])
    model.returns(x, model.read(model.handle("total"), X))
    cases = [(0, True), (3, False), (1, False), (3, True)]
    check_stream(model, [[np.array(n, "int32"), X.data, np.array(flag)] for n, flag in cases])


def test_a_variable_may_grow():
    model = Program()
    model.initialize(seen=const(X))
    handle = model.handle("seen")
    seen = model.op("CONCATENATION", model.read(handle, X), X, axis=0)
    model.assign(handle, seen)
    model.returns(seen)
    frames = frames_of(model)
    expected = [[np.concatenate([X.data, *(x for (x,) in frames[: n + 1])])] for n in range(3)]
    assert_close(stream(model, frames), expected)


def test_a_variable_must_be_assigned_before_it_is_read():
    model = Program()
    model.assign(model.handle("a"), X)
    model.read(model.handle("a"), X)
    check_stream(model)
    model.read(model.handle("b"), X)
    with pytest.raises(twite.Error, match=r"READ_VARIABLE.*before it is assigned"):
        twite.Session(bytes(model))


def two_signatures():
    model, y = Program(), X.like(X.data + 1)
    model.op("SUB", X, y)
    model.function([X], lambda g, x: [g.op("NEG", x)])

    def names(**indices):
        return [schema.TensorMapT(name, index) for name, index in indices.items()]

    model.root.signatureDefs = [
        schema.SignatureDefT(names(x=0), names(negated=1), "negate", 1),
        schema.SignatureDefT(names(right=1, left=0), names(difference=2), "subtract", 0),
    ]
    return bytes(model)


def test_signatures():
    session = twite.Session(two_signatures())
    names = [(t.name, t.alias) for t in session.inputs + session.outputs]
    assert names == [("t0", "left"), ("t1", "right"), ("t2", "difference")]
    for left in ("left", "t0"):
        np.testing.assert_array_equal(session.run({"right": X.data * 2, left: X.data}), [-X.data])
    with pytest.raises(twite.Error, match="given twice"):
        session.run({"left": X.data, "t0": X.data})

    session = twite.Session(two_signatures(), signature="negate", shapes={"x": (1, 3)})
    np.testing.assert_array_equal(session.run({"x": X.data[:1]}), [-X.data[:1]])
    with pytest.raises(twite.Error, match='no signature "add"; the file has "negate", "subtract"'):
        twite.Session(two_signatures(), signature="add")


def test_signatures_on_the_command_line(cli, save, tmp_path):
    path, x = save("model.tflite", two_signatures()), save("x.raw", X.data.tobytes())
    cli("run", path, f"x={x}", "--signature", "negate", "-o", tmp_path / "out")
    np.testing.assert_array_equal(np.load(tmp_path / "out/0.npy"), -X.data)
    report = json.loads(cli("inspect", path, "--json").stdout)
    assert (report["signatures"], report["signature"]) == (["negate", "subtract"], "subtract")
    text = cli("inspect", path).stdout
    assert "negate" in text and "t0 (left)" in text


@each("model", [streaming_network("q_int8"), keras_rnn(const(3)), nested(2, 2)])
def test_changed_indices_give_an_error_or_a_result(model):
    rng = np.random.default_rng(0)
    operators = [op for graph in model.root.subgraphs for op in graph.operators]
    owners = [*model.root.subgraphs, *operators]
    outcomes = set()
    for _ in range(150):
        owner, field = rng.choice(owners), rng.choice(["inputs", "outputs"])
        original = getattr(owner, field)
        changed, at = list(original), rng.integers(len(original) + 1)
        changed[at : at + rng.integers(2)] = rng.integers(-1, 9, rng.integers(2)).tolist()
        setattr(owner, field, changed)
        try:
            twite.Session(bytes(model), threads=1).run(model.feeds)
            outcomes.add("result")
        except twite.Error:
            outcomes.add("error")
        setattr(owner, field, original)
    assert outcomes == {"result", "error"}
