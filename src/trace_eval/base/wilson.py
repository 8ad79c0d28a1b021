"""Computes Wilson's 95% interval of a rate, which stays valid for small numbers of cases."""

import math

_Z = 1.959964


def wilson(count: float, of: float) -> list[float] | None:
    if not of:
        return None
    middle = (count + _Z**2 / 2) / (of + _Z**2)
    reach = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    return [max(0.0, round(middle - reach, 6)), min(1.0, round(middle + reach, 6))]
