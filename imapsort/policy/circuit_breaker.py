"""Suspends score-based moves while the model classifies too much retained mail as spam."""

KEPT_WINDOW = 500
MAX_DISPUTED_RATE = 0.02
MAX_DISPUTED_BY_CHANCE = 4


def is_circuit_breaker_open(disputed_count: int, kept_count: int) -> bool:
    """`disputed_count` of the last `kept_count` retained messages are disputed.

    A disputed message is from a sender with other ham, passed on arrival, and now scores as spam.
    The caller rescores them with the current model, so the breaker closes as soon as the cause is gone.
    """
    return disputed_count > max(MAX_DISPUTED_BY_CHANCE, MAX_DISPUTED_RATE * kept_count)
