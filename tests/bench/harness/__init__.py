"""What a group of benchmarks is written with. See tests/bench/README.md."""
from .model import Bench, Contestant, Row, Skip, Target, at_most, better, exceeds_by, under

__all__ = ["Bench", "Contestant", "Row", "Skip", "Target",
           "at_most", "better", "exceeds_by", "under"]
