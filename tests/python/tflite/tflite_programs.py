"""Builds TFLite models with subgraphs and state, and runs them frame by frame."""

from dataclasses import dataclass, replace

import numpy as np
from ai_edge_litert import interpreter
from tflite_models import Model, Tensor, schema

import twite


@dataclass(frozen=True, eq=False)
class State(Tensor):
    """A tensor that a layer updates."""


@dataclass(frozen=True, eq=False)
class Handle(Tensor):
    """Names a resource variable."""


def state(t):
    return State(t.data, t.scales, t.zero_points)


class Program(Model):
    """The first subgraph of a model or, given that, a further one with these inputs."""

    def __init__(self, main=None, inputs=()):
        super().__init__()
        if main:
            self.root = main.root
            self.root.subgraphs.append(self.graph)
        self.index = len(self.root.subgraphs) - 1
        for t in inputs:
            self.operand(t)

    def declare(self, t):
        index = super().declare(t)
        self.graph.tensors[index].isVariable = isinstance(t, State)
        if isinstance(t, Handle):
            self.graph.tensors[index].type = schema.TensorType.RESOURCE
        return index

    def operand(self, t):
        if isinstance(t, State) and t not in self.indices:
            return self.declare(t)
        return super().operand(t)

    def op(self, name, *inputs, like=None, **options):
        """Adds an operator whose result is like its first input, unless told otherwise."""
        return self.add(name, inputs, Tensor(*_fields(like or inputs[0])), **options)

    def returns(self, *outputs):
        self.graph.outputs = [self.operand(t) for t in outputs]
        return self.index

    def function(self, inputs, build):
        """Adds a subgraph that returns build(subgraph, *inputs), and gives its index."""
        inputs = [replace(t, constant=False) for t in inputs]
        callee = Program(self, inputs)
        return callee.returns(*build(callee, *inputs))

    def loop(self, values, condition, body):
        return self.add(
            "WHILE",
            values,
            [replace(t, constant=False) for t in values],
            cond_subgraph_index=self.function(values, lambda *a: [condition(*a)]),
            body_subgraph_index=self.function(values, body),
        )

    def branch(self, condition, arguments, outputs, if_true, if_false):
        return self.add(
            "IF",
            [condition, *arguments],
            [replace(t, constant=False) for t in outputs],
            then_subgraph_index=self.function(arguments, if_true),
            else_subgraph_index=self.function(arguments, if_false),
        )

    def handle(self, name):
        return self.add("VAR_HANDLE", [], Handle(np.int32(0)), container="", shared_name=name)

    def read(self, handle, like):
        return self.op("READ_VARIABLE", handle, like=like)

    def assign(self, handle, value):
        self.add("ASSIGN_VARIABLE", [handle, value], [])

    def initialize(self, **values):
        init = Program(self)
        for name, value in values.items():
            init.assign(init.handle(name), value)
        self.add("CALL_ONCE", [], [], init_subgraph_index=init.index)


def _fields(t):
    return t.data, t.scales, t.zero_points, t.axis, False, t.signature


def stream_litert(model, frames, kernels="BUILTIN_REF"):
    """The outputs for each frame, from one interpreter."""
    peer = interpreter.Interpreter(
        model_content=bytes(model),
        experimental_op_resolver_type=interpreter.OpResolverType[kernels],
    )
    peer.allocate_tensors()
    results = []
    for feeds in frames:
        for detail, feed in zip(peer.get_input_details(), feeds, strict=True):
            peer.set_tensor(detail["index"], feed)
        peer.invoke()
        results.append([peer.get_tensor(d["index"]) for d in peer.get_output_details()])
    return results


def frames_of(model, count=3):
    """The model's feeds, shuffled anew for each frame."""
    rng = np.random.default_rng(0)
    return [
        [rng.permutation(x.ravel()).reshape(x.shape) for x in model.feeds] for _ in range(count)
    ]


def stream(model, frames):
    """Twite's outputs for each frame. They repeat after reset(), and integers on each back end."""
    results = []
    for backend in ("reference", "cpu"):
        session = twite.Session(bytes(model), backend=backend, threads=1)
        results.append([session.run(feeds) for feeds in frames])
        session.reset()
        np.testing.assert_equal([session.run(feeds) for feeds in frames], results[-1])
    assert_close(*results, steps=0)
    return results[-1]


def assert_close(ours, theirs, steps=1):
    for our_frame, their_frame in zip(ours, theirs, strict=True):
        for a, b in zip(our_frame, their_frame, strict=True):
            assert (a.dtype, a.shape) == (b.dtype, b.shape)
            if a.dtype.kind == "f":
                np.testing.assert_allclose(a, b, rtol=2e-5, atol=2e-5)
            else:
                np.testing.assert_allclose(a.astype(int), b, rtol=0, atol=steps)


def check_stream(model, frames=None, steps=0, twin=None):
    """Compares with LiteRT, which runs `twin` if there is one."""
    frames = frames or frames_of(model)
    assert_close(stream(model, frames), stream_litert(twin or model, frames), steps)
