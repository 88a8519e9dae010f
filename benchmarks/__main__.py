"""`python -m benchmarks [topic ...]` prints a table of ratios."""

import argparse
import importlib

TOPICS = [
    "arrays",
    "frames",
    "inference",
    "effects",
    "exact",
    "quadrature",
    "montecarlo",
    "simulation",
    "imports",
]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "topics", nargs="*", metavar="topic", help=f"{', '.join(TOPICS)} (by default all these), or cluster"
    )
    topics = parser.parse_args().topics or TOPICS
    print("| work | hilbert | peer | ratio | must | aim |\n|---|---|---|---|---|---|")
    for topic in topics:
        for row in importlib.import_module(f"benchmarks.{topic}").rows():
            print(row, flush=True)


if __name__ == "__main__":
    main()
