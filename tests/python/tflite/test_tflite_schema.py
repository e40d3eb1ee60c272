"""Twite's schema file against the bindings that LiteRT generates from the official one."""

import inspect
import re
from pathlib import Path

import pytest
from tflite_models import schema

SOURCE = Path(__file__).parents[3] / "src/formats/tflite/tflite.fbs"
DECLARATIONS = re.findall(
    r"(table|enum|union) (\w+)(?: : (\w+))? \{(.*?)\}",
    re.sub(r"//.*", "", SOURCE.read_text()),
    re.DOTALL,
)
TABLES = {name: body for kind, name, _, body in DECLARATIONS if kind == "table"}
CHOICES = {name: (kind, body) for kind, name, _, body in DECLARATIONS if kind != "table"}
UNDERLYING = {name: base for kind, name, base, _ in DECLARATIONS if kind == "enum"}
SCALARS = {
    "bool": "Bool",
    "byte": "Int8",
    "ubyte": "Uint8",
    "ushort": "Uint16",
    "int": "Int32",
    "uint": "Uint32",
    "long": "Int64",
    "ulong": "Uint64",
    "float": "Float32",
}


def enumerators(name):
    kind, body = CHOICES[name]
    values, last = {}, 0 if kind == "union" else -1
    for key, given in re.findall(r"(\w+)(?: = (-?\d+))?", body):
        values[key] = last = int(given) if given else last + 1
    return values


def fields(table):
    """Yields each field's name, number, type and default. A union's tag comes before it."""
    number = 0
    pattern = r"(\w+): ([\w\[\]]+)(?: = (\w+))?(.*?);"
    for name, kind, default, attributes in re.findall(pattern, TABLES[table]):
        if kind in CHOICES and kind not in UNDERLYING:
            yield f"{name}_type", number, "ubyte", 0
            number += 1
        if kind in UNDERLYING:
            kind, default = UNDERLYING[kind], enumerators(kind).get(default)
        if "deprecated" not in attributes:
            yield name, number, kind, 1 if default == "true" else float(default or 0)
        number += 1


class Recorder:
    """Stands in for a FlatBuffers builder, and reports the slot that a binding writes."""

    def __getattr__(self, method):
        return lambda number, _, default: setattr(self, "call", (method, number, default))


def test_declarations_are_found():
    assert len(DECLARATIONS) == SOURCE.read_text().count("{") > 50


@pytest.mark.parametrize("name", CHOICES)
def test_enumerators(name):
    ours = enumerators(name)
    assert ours == {key: getattr(getattr(schema, name), key) for key in ours}


@pytest.mark.parametrize("table", TABLES)
def test_fields(table):
    for name, number, kind, default in fields(table):
        field = name.title().replace("_", "")
        recorder = Recorder()
        getattr(schema, f"{table}Add{field}")(recorder, 0)
        stored = SCALARS.get(kind, "UOffsetTRelative")
        assert recorder.call == (f"Prepend{stored}Slot", number, default), name
        if kind.startswith("["):
            item = kind.strip("[]")
            reader = inspect.getsource(getattr(getattr(schema, table), field))
            assert (f".{SCALARS[item]}Flags" if item in SCALARS else f"{item}()") in reader, name
