"""Weighted choices."""


def varied(chance, weights):
    """Leaves out some choices and favours others. With all in every history, resyncs would cover up most faults."""
    first, *others = weights
    return {first: weights[first]} | {choice: weights[choice] * chance.choice([0, 1, 1, 3]) for choice in others}


def pick(chance, weights):
    return chance.choices(list(weights), list(weights.values()))[0]
