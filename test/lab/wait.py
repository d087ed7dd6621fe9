"""Waiting for a condition."""

import pprint
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class WaitTimeout(AssertionError):
    pass


def wait_for(
    description: str,
    predicate: Callable[[], T | None],
    timeout: float = 60,
    detail: Callable[[], object] | None = None,
) -> T:
    """Polls until the predicate returns something true, and returns that.

    An AssertionError, a LookupError (a missing key, or the API's NotFound) or a ValueError (too few
    to unpack) means "not yet". A timeout reports the last such answer, and whatever `detail`
    returns then.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            if value := predicate():
                return value
            last = repr(value)
        except (AssertionError, LookupError, ValueError) as error:
            last = f"{type(error).__name__}: {error}"
        if time.monotonic() >= deadline:
            message = f"waited {timeout:g} s for {description}; the last answer was {last}"
            raise WaitTimeout(f"{message}\n{_describe(detail)}" if detail else message)
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)


def _describe(detail: Callable[[], object]) -> str:
    try:
        value = detail()
    except LookupError as error:
        return f"no detail: {error}"
    return value if isinstance(value, str) else pprint.pformat(value, width=100)
