"""How much of each stress test to run."""
import os
import random

SEED = int(os.environ.get("SEED", 1))
IS_FULL = os.environ.get("STRESS") == "full"


def some(items, count):
    """All of the items in a full run, and otherwise a seeded sample."""
    items = list(items)
    return items if IS_FULL else random.Random(SEED).sample(items, min(count, len(items)))
