"""`python -m benchmarks [TOPIC...]` prints each topic's timings as a Markdown table."""

import sys
from importlib import import_module

from benchmarks.timing import HEADING

TOPICS = [
    "front_end",
    "readers",
    "networks",
    "rtl",
    "backends",
    "commands",
    "live",
    "growth",
    "tracking",
    "fusion",
    "simulation",
    "training",
]

if unknown := set(sys.argv[1:]) - set(TOPICS):
    sys.exit(f"There is no topic {min(unknown)}. Choose from {', '.join(TOPICS)}.")
for topic in sys.argv[1:] or TOPICS:
    module = import_module(f"benchmarks.{topic}")
    print(f"\n### {topic}\n\n{getattr(module, 'HEADING', HEADING)}", flush=True)
    for row in module.run():
        print(row, flush=True)
