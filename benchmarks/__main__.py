"""``python -m benchmarks [GROUP ...]`` prints each ratio beside its target."""

import argparse

from benchmarks import (
    brushing,
    commands,
    complex_trees,
    defaults,
    measure,
    naive,
    peers,
    routes,
    scale,
    variety,
)

GROUPS = {
    job.__name__: job
    for job in (
        peers.curves,
        peers.pairs,
        peers.importance,
        defaults.defaults,
        defaults.tolerance,
        complex_trees.complex_trees,
        naive.paper,
        naive.per_row,
        naive.search,
        scale.stream,
        scale.cluster,
        brushing.kernel,
        brushing.browser,
        variety.variety,
        routes.routes,
        commands.commands,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    names = parser.parse_args().groups or GROUPS
    if unknown := set(names) - set(GROUPS):
        parser.error(f"unknown group: {', '.join(unknown)}")
    for name in names:
        GROUPS[name]()
    print(f"Missed: {'; '.join(measure.missed)}" if measure.missed else "Every target was met.")
