"""Runs a map through ctypes:  squares.py PATH_OF_LIBPLAIT"""
import ctypes
import sys
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint, c_uint64, c_void_p


class Call(ctypes.Structure):
    _fields_ = [("input", POINTER(c_double)), ("in_size", c_size_t),
                ("out", POINTER(c_double)), ("out_size", c_size_t)]


Function = ctypes.CFUNCTYPE(c_int, POINTER(Call))


class Job(ctypes.Structure):
    """plait_job as of 1.0. Later libraries take the fields that they have added to be zero."""

    _fields_ = [("fn", Function), ("count", c_size_t), ("input", c_void_p), ("in_size", c_size_t),
                ("out", c_void_p), ("out_size", c_size_t), ("in_bytes", c_void_p),
                ("out_bytes", c_void_p), ("arg", c_void_p), ("arg_size", c_size_t),
                ("batch", c_size_t), ("first_index", c_size_t), ("seed", c_uint64),
                ("timeout", c_double), ("needs", c_uint), ("retries", c_uint),
                ("keep_going", c_int), ("unordered", c_int), ("status", c_void_p),
                ("label", c_char_p), ("cancel", c_void_p), ("on_progress", c_void_p),
                ("on_error", c_void_p), ("context", c_void_p), ("combine", c_void_p),
                ("source", c_void_p), ("sink", c_void_p), ("window", c_size_t)]


class Error(ctypes.Structure):
    _fields_ = [("code", c_int), ("signal", c_int), ("value", c_int), ("attempt", c_uint),
                ("index", c_size_t), ("message", c_char_p)]


plait = ctypes.CDLL(sys.argv[1])
plait.plait_map_sized.argtypes = [POINTER(Job), c_size_t]
plait.plait_last_error.restype = POINTER(Error)


@Function
def square(call):
    number = call[0].input[0]
    call[0].out[0] = number * number
    return 7 if number < 0 else 0


def squares(numbers):
    array = c_double * len(numbers)
    given, results, size = array(*numbers), array(), ctypes.sizeof(c_double)
    job = Job(square, len(numbers), ctypes.addressof(given), size, ctypes.addressof(results), size)
    if plait.plait_map_sized(job, ctypes.sizeof(job)) != 0:
        error = plait.plait_last_error()[0]
        print(error.message.decode(), file=sys.stderr)
        return f"item {error.index} returned {error.value}"
    return list(results)


print(squares(range(1000)) == [n * n for n in range(1000)], squares([1, 2, -3, -4]))
