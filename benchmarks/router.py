"""The router's accuracy on model-written, model-labelled questions: python benchmarks/router.py [VLM]"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

import pegasus
from pegasus.vlm.routing import STATES, route_by_model, router_of

QUESTIONS = json.loads(Path(__file__).with_name("router_questions.json").read_text())


def main(name: str | None = None) -> None:
    labelled = [(question, STATES.index(state)) for state in STATES for question in QUESTIONS[state]]
    routers = {
        "text embeddings": router_of(pegasus.Model()),
        "the VLM": partial(route_by_model, pegasus.open_vlm(name)),
    }
    for label, router in routers.items():
        misses = np.abs([STATES.index(router(question)) - state for question, state in labelled])
        print(
            f"{label}: {np.mean(misses == 0):.2f} right, {np.mean(misses <= 1):.2f} within one state, of {len(misses)}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
