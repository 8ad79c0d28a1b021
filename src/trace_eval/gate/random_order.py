"""Puts runs in an order that is random, and the same every time. A sample is the first of them."""

from xxhash import xxh3_64_intdigest


def is_drawn(run_id: str, share: float) -> bool:
    return sample_rank(run_id) < share * 2**64


def sample_rank(run_id: str) -> int:
    """Returns the run's place in the order. It follows from the id alone, so a sample changes little as runs come."""
    return xxh3_64_intdigest(run_id.encode())
