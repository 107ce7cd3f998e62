"""Libraries that run on the pool through hooks of their own."""
from typing import Iterator

from harness import Bench, Contestant, Row, at_most

from ._pool import OURS, SETTINGS


def row(title: str, unit: str, program: str, side: int, forms: list[str], headline: bool) -> Row:
    return Row(title, unit,
               [Contestant(OURS, [program, "plait", str(side)], SETTINGS),
                *(Contestant(f"its own threads/{form}", [program, form, str(side)])
                  for form in forms)], [at_most(OURS, 1)], headline=headline)


def rows(bench: Bench) -> Iterator[Row]:
    for side in (64, 256, 1024):
        yield row(f"FFTW: a transform of {side} × {side}", "µs", bench.program("hooks/fftw.bench"),
                  side, ["own"], side == 256)
    for side in (64, 768):
        yield row(f"libjxl: encoding {side} × {side} pixels", "ms",
                  bench.program("hooks/jxl.bench"), side, ["own", "resizable"], side == 768)
