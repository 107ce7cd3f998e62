"""Counts the primes in some ranges, with a C library that Python loads by ctypes.

    python3 primes.py ./libprimes.so 0-100000 100000-200000
    PLAIT_BACKEND=exec python3 primes.py ./libprimes.so 0-100000 100000-200000
    plait cluster --load ./libprimes.so -- python3 primes.py ./libprimes.so 0-100000 100000-200000

Python knows nothing of Plait, and no worker runs Python.
"""
import ctypes
import sys


class Range(ctypes.Structure):
    _fields_ = [("start", ctypes.c_uint64), ("end", ctypes.c_uint64)]


def count_primes(library: ctypes.CDLL, ranges: list[Range]) -> list[int]:
    counts = (ctypes.c_uint64 * len(ranges))()
    library.primes_count.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
    library.primes_count.restype = ctypes.c_char_p
    error = library.primes_count((Range * len(ranges))(*ranges), counts, len(ranges))
    if error is not None:
        raise RuntimeError(error.decode())
    return list(counts)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(f"usage: {sys.argv[0]} LIBRARY FROM-TO...")
    try:
        ranges = [Range(*map(int, word.split("-", 1))) for word in sys.argv[2:]]
        print(*count_primes(ctypes.CDLL(sys.argv[1]), ranges))
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"primes: {error}")


if __name__ == "__main__":
    main()
