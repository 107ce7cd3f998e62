"""A row that asks how near to ideal each runtime comes on uneven items."""
from harness import Row, at_most

from ._maps import Work


def balance_row(title: str, work: Work, with_fork: bool = False) -> Row:
    ours = work.both("pthreads") + work.both("openmp") + ([work.plait("fork")] if with_fork else [])
    targets = [at_most(each.name, 1.1 if "batched" in each.name or "fork" in each.name else 1.05,
                       "ideal") for each in ours]
    return Row(title, "ms", [work.ideal(), *ours, *work.peers("blocks", "item")], targets,
               charted=True)
