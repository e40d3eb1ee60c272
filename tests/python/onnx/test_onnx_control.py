"""Loops, scans, functions, sequences and optionals against ONNX Runtime."""

import contextlib

import numpy as np
import onnx
import pytest
from onnx_models import BACKENDS, assert_same, floats, ints, onnx_runtime, session_of

import twite

X = floats(2, 4)
TRUE = np.array(True)


def parse(text, opset=21, **constants):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "com.acme": 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in constants.items())
    return model


def check_runs(model, *runs):
    """One session takes each list of inputs in turn."""
    names = [info.name for info in model.graph.input]
    for backend in BACKENDS:
        session = session_of(model, backend)
        for run in runs:
            inputs = dict(zip(names, map(np.asarray, run), strict=True))
            assert_same(session.run(inputs), onnx_runtime(model, inputs))


RECURRENCE = """
    y, rows = Loop(n, go, x) <body = b (int64 i, bool c, float[2,4] h)
                                    => (bool d, float[2,4] next, float[2,4] row) {
        d = Identity(c)
        product = MatMul(h, transposed)
        sum = Add(product, x)
        next = Tanh(sum)
        number = Cast<to = 1>(i)
        row = Mul(next, number)
    }>"""


def recurrence(inputs, **constants):
    text = f"g ({inputs}) => (float[2,4] y, float[?,2,4] rows) {{ transposed = Transpose(w)"
    return parse(text + RECURRENCE + "}", w=floats(4, 4) / 8, **constants)


@pytest.mark.parametrize("trips", [0, 1, 5, 1000])
def test_loop_of_constant_length(trips):
    check_runs(recurrence("float[2,4] x", n=np.int64(trips), go=TRUE), [X])


def test_loop_whose_length_is_an_input():
    runs = [[X, n, go] for n, go in [(3, True), (0, True), (7, True), (7, False), (-1, True)]]
    check_runs(recurrence("float[2,4] x, int64 n, bool go"), *runs)


def test_loop_until_the_data_says_so_with_a_growing_value():
    model = parse(
        """g (float[?] x) => (float[?] y, int64[?] sizes) {
        y, sizes = Loop("", go, x) <body = b (int64 i, bool c, float[?] h)
                                          => (bool d, float[?] next, int64 size) {
            next = Concat<axis = 0>(h, x)
            total = ReduceSum<keepdims = 0>(next)
            d = Less(total, limit)
            size = Size(next)
        }>}""",
        go=TRUE,
        limit=np.float32(20),
    )
    check_runs(model, [np.float32([1, 2])], [np.float32([30])], [np.float32([0.5, 0.25, 1])])


def test_loop_without_a_condition_ignores_that_of_its_body():
    model = parse(
        """g (float x, int64 n) => (float y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float h) => (bool d, float next) {
            d = Less(i, i)
            next = Add(h, h)
        }>}"""
    )
    assert session_of(model).run([np.array(1, np.float32), np.array(5)])[0] == 32


def test_weights_stay_constant_inside_a_loop(cli, save):
    """If they were passed to the body, a step would have to produce them."""
    model = recurrence("float[2,4] x", n=np.int64(1000), go=TRUE)
    steps = cli("profile", save("m.onnx", model.SerializeToString()), "--runs", 1).stdout
    assert steps.count("matmul") == 1
    assert "float32[4,4]" not in steps


def test_a_loop_may_have_only_a_limit_and_captures():
    model = parse(
        """g (int64 n, int64 step) => (int64[?] y) {
        y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, int64 row) {
            d = Identity(c)
            row = Mul(i, step)
        }>}"""
    )
    check_runs(model, [3, 0], [2, 5])


@pytest.mark.parametrize("constant", [False, True], ids=["input", "constant"])
def test_nested_loops_and_branches(constant):
    model = parse(
        f"""g (float[2,4] x {"" if constant else ", int64 n"}) => (float[2,4] y) {{
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[2,4] h) => (bool d, float[2,4] next) {{
            d = Identity(c)
            next = Loop(i, go, h) <body = b (int64 j, bool e, float[2,4] k)
                                         => (bool f, float[2,4] out) {{
                f = Identity(e)
                total = ReduceSum<keepdims = 0>(k)
                positive = Greater(total, zero)
                out = If(positive) <then_branch = t () => (float[2,4] a) {{ a = Sub(k, w) }},
                                    else_branch = e () => (float[2,4] s) {{ s = Mul(k, x) }}>
            }}>
        }}>}}""",
        go=TRUE,
        zero=np.float32(0),
        w=floats(4),
        **({"n": np.int64(4)} if constant else {}),
    )
    check_runs(model, *([x] if constant else [x, 4] for x in (X, -X, X + 1)))


def test_loop_counters_may_be_vectors():
    model = parse(
        """g (int64[1] n, bool[1] go) => (int64[?,1] y) {
        y = Loop(n, go) <body = b (int64[1] i, bool[1] c) => (bool[1] d, int64[1] row) {
            d = Identity(c)
            row = Mul(i, i)
        }>}"""
    )
    check_runs(model, [[4], [True]])


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        ", scan_input_directions = [1, 0], scan_output_directions = [1]",
        ", scan_input_axes = [0, -2], scan_output_axes = [-1]",
    ],
)
def test_scan(attributes):
    model = parse(
        f"""g (float[4] h0, float[?,4] a, float[?,4] b) => (float[4] h, float[?,?] y) {{
        h, y = Scan(h0, a, b) <num_scan_inputs = 2 {attributes},
            body = s (float[4] old, float[4] p, float[4] q) => (float[4] next, float[4] row) {{
                product = MatMul(old, w)
                sum = Add(product, p)
                next = Tanh(sum)
                row = Mul(next, q)
        }}>}}""",
        w=floats(4, 4) / 8,
    )
    check_runs(model, *([X[0], floats(n, 4), floats(n, 4, seed=1)] for n in (1, 6, 900)))


def test_scan_along_an_inner_axis():
    model = parse(
        """g (float[2,5,3] x) => (float[2,5,3] y) {
        y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
            scan_input_directions = [1],
            body = s (float[2,3] p) => (float[2,3] q) { q = Neg(p) }>}"""
    )
    check_runs(model, [floats(2, 5, 3)])


def test_scan_of_opset_8_has_a_batch():
    model = parse(
        """g (float[2,4] h0, float[2,3,4] x) => (float[2,4] h, float[2,3,4] y) {
        h, y = Scan("", h0, x) <num_scan_inputs = 1, directions = [1],
            body = s (float[4] old, float[4] p) => (float[4] next, float[4] row) {
                next = Add(old, p)
                row = Mul(old, p)
        }>}""",
        opset=8,
    )
    check_runs(model, [X, floats(2, 3, 4)])


def function(text, opset=21, overload=""):
    imports = f'opset_import: ["": {opset}, "local": 1, "com.acme": 1]'
    return f'<domain: "local", overload: "{overload}", {imports}> {text}'


def test_functions_nest_and_take_attributes():
    model = parse(
        """g (float[2,4] x, bool flag) => (float[2,4] a, float[2,4] b, float[2,4] c) {
            a = local.Outer<slope = 0.5>(x, flag)
            b, c = local.Leak(x, "", limit)
        }"""
        + function("""Outer<slope>(x, flag) => (y) {
            y = If(flag) <
                then_branch = t () => (float[2,4] u) { u, v = local.Leak<a: float = @slope>(x) },
                else_branch = e () => (float[2,4] w) { w = Elu<alpha: float = @slope>(x) }>
        }""")
        + function("""Leak<a: float = 0.25, unset>(x, low, high) => (y, z) {
            leaked = LeakyRelu<alpha: float = @a>(x)
            y = Clip(leaked, low, high)
            z = Elu<alpha: float = @unset>(x)
        }"""),
        limit=np.float32(0.3),
    )
    elu = np.where(X > 0, X, np.expm1(X))
    others = [np.minimum(np.maximum(X, X / 4), np.float32(0.3)), elu]
    session = session_of(model)
    assert_same(session.run([X, TRUE]), [np.maximum(X, X / 2), *others])
    assert_same(session.run([X, np.array(False)]), [np.where(X > 0, X, elu / 2), *others])


def test_overloads_have_their_own_opsets():
    model = parse(
        """g (float[2,3,4] x) => (float[2,3,4] a, float[2,3,4] b) {
            a = local.F:old(x)
            b = local.F:new(x)
        }"""
        + function("F(x) => (y) { y = Softmax<axis = 1>(x) }", 11, "old")
        + function("F(x) => (y) { y = Softmax<axis = 1>(x) }", 13, "new")
    )
    x = floats(2, 3, 4)
    expected = [np.exp(x) / np.exp(x).sum(axes, keepdims=True) for axes in [(1, 2), 1]]
    assert_same(session_of(model).run([x]), expected)


def test_a_graph_that_doubles_at_each_call_is_refused():
    both = "y = If<then_branch: graph = @g, else_branch: graph = @g>(c)"
    graph = "g () => (float y) {{ c = Constant<value = bool {{1}}>() {} }}".format
    call = "F{}<g>(x) => (y) {{ y = local.F{}<g = {}>(x) }}".format
    first = graph("y = Constant<value_float = 1.0>()")
    model = parse(
        f"main (float x) => (float y) {{ y = local.F0<g = {first}>(x) }}"
        + "".join(function(call(i, i + 1, graph(both))) for i in range(60))
    )
    with pytest.raises(twite.Error, match="expand to more than"):
        session_of(model)


def chain(length, body):
    functions = [function(f"F{i}(x) => (y) {{ {body.format(i + 1)} }}") for i in range(length)]
    last = function(f"F{length}(x) => (y) {{ y = Identity(x) }}")
    return parse("g (float x) => (float y) { y = local.F0(x) }" + "".join(functions) + last)


@pytest.mark.parametrize(
    ("length", "body", "message"),
    [
        (1, "y = local.F0(x)", "calls itself"),
        (200, "y = local.F{0}(x)", "nested more than"),
        (40, "t = local.F{0}(x) y = local.F{0}(t)", "expand to more than"),
        (1, "y = local.F{0}(x, x)", "only 1 inputs"),
    ],
)
def test_invalid_functions_are_refused(length, body, message):
    with pytest.raises(twite.Error, match=message):
        session_of(chain(length, body))


def test_blockers_inside_bodies_are_all_named_at_load():
    model = parse(
        """g (float[?] x, int64 n) => (float[?] y, seq(float[?]) list) {
        looped = Loop(n, "", x) <body = b (int64 i, bool c, float[?] h) => (bool d, float[?] next) {
            d = Identity(c)
            first = com.acme.First(h)
            next = local.F(first)
        }>
        y = com.acme.Third(looped)
        list = SequenceConstruct(x)
        }"""
        + function("F(x) => (second) { second = com.acme.Second(x) }")
    )
    with pytest.raises(twite.Unsupported, match=r'(?s)"first".*"next/second".*"y".*"list"'):
        session_of(model)


@pytest.mark.parametrize(
    "split",
    [
        "SplitToSequence<axis = 1>(x)",
        "SplitToSequence<axis = -1, keepdims = 0>(x)",
        "SplitToSequence<axis = 1, keepdims = 0>(x, one)",
        "SplitToSequence<axis = 1>(x, two)",
        "SplitToSequence<axis = 1>(x, sizes)",
    ],
)
def test_sequences(split):
    model = parse(
        f"""g (float[?,5] x, int64 i) => (float[] a, float[] b, float[] c, int64 n) {{
        parts = {split}
        a = SequenceAt(parts, two)
        b = SequenceAt(parts, i)
        fewer = SequenceErase(parts, back)
        more = SequenceInsert(fewer, a, back)
        c = ConcatFromSequence<axis = -1>(more)
        n = SequenceLength(more)
        }}""",
        one=np.int64(1),
        two=np.int64(2),
        back=np.int64(-2),
        sizes=ints(1, 3, 1),
    )
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    check_runs(model, [floats(2, 5), 0], [floats(3, 5), -1], [floats(3, 5, seed=1), -1])


@pytest.mark.parametrize("constant", [False, True], ids=["input", "constant"])
def test_a_loop_may_build_a_sequence(constant):
    model = parse(
        f"""g (float[2,4] x {"" if constant else ", int64 n"}) => (float[2,?,4] y) {{
        empty = SequenceEmpty()
        negated = Neg(x)
        given = SequenceConstruct(x, negated, x)
        list = Loop(n, go, empty) <body = b (int64 i, bool c, seq(float[2,4]) old)
                                          => (bool d, seq(float[2,4]) next) {{
            d = Identity(c)
            element = SequenceAt(given, i)
            row = Exp(element)
            next = SequenceInsert(old, row)
        }}>
        y = ConcatFromSequence<axis = 1, new_axis = 1>(list)
        }}""",
        go=TRUE,
        **({"n": np.int64(3)} if constant else {}),
    )
    check_runs(model, *([x] if constant else [x, n] for x, n in [(X, 3), (-X, 2)]))


def test_a_loop_may_build_a_ragged_sequence():
    model = parse(
        """g (float[?,4] x, int64 n) => (float[?,4] y) {
        first = SequenceConstruct(x)
        list = Loop(n, go, first) <body = b (int64 i, bool c, seq(float[?,4]) old)
                                         => (bool d, seq(float[?,4]) next) {
            d = Identity(c)
            last = SequenceAt(old, i)
            longer = Concat<axis = 0>(last, x)
            next = SequenceInsert(old, longer)
        }>
        y = ConcatFromSequence<axis = 0>(list)
        }""",
        go=TRUE,
    )
    check_runs(model, [X, 3], [-X, 3], [X, 0])


def test_optionals():
    model = parse(
        """g (float[2,4] x, bool flag) => (float[2,4] y, bool has) {
        maybe = If(flag) <then_branch = t () => (optional(float[2,4]) a) { a = Optional(x) },
            else_branch = e () => (optional(float[2,4]) b) { b = Optional<type = float[2,4]>() }>
        has = OptionalHasElement(maybe)
        y = If(has) <then_branch = t () => (float[2,4] c) { c = OptionalGetElement(maybe) },
                     else_branch = e () => (float[2,4] d) { d = Neg(x) }>
        }"""
    )
    check_runs(model, [X, True], [X, False])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("s = SequenceConstruct(x) y = SequenceAt(s, one)", "position 1 is outside"),
        ("u = Unsqueeze(x, axes) y = SequenceAt(u, one)", "not a sequence"),
        ("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)", "is empty"),
    ],
)
def test_misused_sequences_name_the_cause(nodes, message):
    text = f"g (float[8,8] x) => (float[8,8] y) {{ {nodes} }}"
    model = parse(text, one=np.int64(1), axes=ints(*range(10)))
    with pytest.raises(twite.Error, match=message):
        session_of(model).run([floats(8, 8)])


def test_flipped_bytes_give_an_error_or_a_result():
    model = parse(
        """g (float[2,4] x) => (float[2,4] y) {
        parts = SplitToSequence(x)
        n = SequenceLength(parts)
        h = Loop(n, "", x) <body = b (int64 i, bool c, float[2,4] k) => (bool d, float[2,4] m) {
            d = Identity(c)
            p = SequenceAt(parts, i)
            m = local.F<axis = 0>(k, p)
        }>
        s = Unsqueeze(h, one)
        e, f = GRU<hidden_size = 4>(s, w, w)
        y = Add(h, f)
        }"""
        + function("""F<axis>(a, b) => (c) {
            u, c = Scan(b, a) <num_scan_inputs = 1, body = s (float[1,4] o, float[4] p)
                => (float[1,4] q, float[4] r) { q = Add(o, p) r = Softmax<axis: int = @axis>(p) }>
        }"""),
        one=ints(1),
        w=floats(1, 12, 4),
    )
    file = np.frombuffer(model.SerializeToString(), np.uint8)
    random = np.random.default_rng(0)
    attempts, results = 3000, 0
    for _ in range(attempts):
        damaged = file.copy()
        damaged[random.integers(len(file))] ^= np.uint8(1 << random.integers(8))
        with contextlib.suppress(twite.Error):
            twite.Session(damaged.tobytes(), threads=1).run([X])
            results += 1
    assert 0 < results < attempts
