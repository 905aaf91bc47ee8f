"""Comparing a sampled share with the true one."""

import math

# Chance alone exceeds this about once in 150,000 comparisons.
STANDARD_ERRORS = 4.5


def assert_share(part, whole, truth, draws=None, slack=0.015):
    """Asserts that part/whole is `truth`, within the noise of the stacks really taken.

    `draws` is their number, where it is less than `whole` (see independent_samples in `info`).
    `slack` allows for the error of the truth itself.
    """
    draws = whole if draws is None else min(draws, whole)
    assert draws >= 50, f"{draws} samples are too few to judge a share by"
    allowed = slack + STANDARD_ERRORS * math.sqrt(truth * (1 - truth) / draws)
    share = part / whole
    assert abs(share - truth) <= allowed, f"{part} of {whole} is {share:.1%}, not {truth:.1%} ± {allowed:.1%}"
