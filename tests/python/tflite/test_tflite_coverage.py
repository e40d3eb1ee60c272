"""Every operator that the importer lowers has a test."""

import ast
import re
from pathlib import Path

HERE = Path(__file__).parent
SOURCES = HERE.parents[2] / "src/formats/tflite"
TESTS = [*HERE.glob("*.py"), *HERE.parent.glob("circle/*.py")]
NOT_DIFFERENTIAL = {
    "test_tflite_coverage",
    "test_tflite_files",
    "test_tflite_metadata",
    "tflite_models",
}


def lowered():
    """The names in the lowering tables, and of the operators that the reader handles itself."""
    text = "".join(path.read_text() for path in SOURCES.glob("*.cpp"))
    tables = "".join(re.findall(r"Lowering kLowerings\[\] = \{.*?\n\};", text, re.DOTALL))
    builtins = re.findall(r"\{Code::(\w+),", tables) + re.findall(r"case Code::(\w+):", text)
    return {*builtins, *re.findall(r'\{"(\w+)",', tables)}


def named_by_tests():
    paths = [path for path in TESTS if path.stem not in NOT_DIFFERENTIAL]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    return {word for text in texts for word in text.split()}


def test_each_operator_has_a_differential_test():
    assert {"CONV_2D", "WHILE", "MaxUnpooling2D"} < lowered()
    untested = lowered() - named_by_tests()
    assert not untested, " ".join(sorted(untested))
