"""nnfw_states.py LIBRARY MODEL prints each call whose status is not onert's."""

import ctypes
import sys
from ctypes import byref, c_float, c_int32, c_size_t, c_uint32, c_void_p

OK, ERROR, NULL, STATE, _, TOO_SMALL, DEPRECATED = range(7)

library, path = ctypes.CDLL(sys.argv[1]), sys.argv[2].encode()
session, number, info = c_void_p(), c_uint32(), (c_int32 * 8)()
x, y = (c_float * 8)(), (c_float * 6)()


def expect(wanted, name, *arguments, of=session):
    if (status := getattr(library, f"nnfw_{name}")(of, *arguments)) != wanted:
        print(f"line {sys._getframe(1).f_lineno}: {name} gave {status}, not {wanted}")


expect(NULL, "run", of=None)
expect(OK, "close_session", of=None)
expect(OK, "query_info_u32", 0, byref(number), of=None)
expect(OK, "create_session", of=byref(session))
for call in ("prepare", "run", "run_async"):
    expect(STATE, call)
expect(STATE, "input_size", byref(number))
expect(STATE, "set_available_backends", b"cpu")
expect(ERROR, "await")
expect(NULL, "load_model_from_file", None)
expect(ERROR, "load_model_from_file", b"absent.circle")

expect(OK, "load_model_from_file", path)
expect(STATE, "load_model_from_file", path)
expect(STATE, "run")
expect(STATE, "set_input", 0, 0, x, c_size_t(16))
expect(NULL, "input_size", None)
expect(ERROR, "input_tensorinfo", 1, info)
expect(OK, "output_tensorindex", b"y", byref(number))
expect(ERROR, "input_tensorindex", b"y", byref(number))
expect(ERROR, "set_input_tensorinfo", 0, (c_int32 * 8)(0, 2, 0, 4))
expect(DEPRECATED, "set_op_backend", b"Tanh", b"cpu")

expect(OK, "prepare")
expect(STATE, "prepare")
expect(OK, "set_input_layout", 0, 1)
expect(STATE, "set_available_backends", b"cpu")
expect(ERROR, "set_input", 0, 0, None, c_size_t(16))
expect(ERROR, "set_output", 1, 0, y, c_size_t(12))
expect(OK, "set_input", 0, 0, x, c_size_t(16))
expect(OK, "set_output", 0, 0, y, c_size_t(12))
expect(OK, "run")
expect(OK, "run_async")
expect(STATE, "run")
expect(OK, "await")
expect(ERROR, "await")

expect(OK, "set_input_tensorinfo", 0, (c_int32 * 8)(0, 2, 2, 4))
expect(OK, "set_input", 0, 0, x, c_size_t(32))
expect(TOO_SMALL, "run")
expect(OK, "set_output", 0, 0, y, c_size_t(24))
expect(OK, "run")
expect(OK, "output_tensorinfo", 0, info)
assert info[:4] == [0, 2, 2, 3]
expect(OK, "close_session")
