"""Changes to another library's objects."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def wrap(*methods: tuple[type, str, Callable[..., Any]]) -> None:
    """Has each wrapper called in its method's place, with the original before the arguments.

    If a method is missing, none is wrapped.
    """
    originals = [getattr(owner, name) for owner, name, _ in methods]
    for index, (owner, name, wrapper) in enumerate(methods):
        setattr(owner, name, _bind(wrapper, originals[index]))


def _bind(wrapper: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    return method


@contextmanager
def overridden(target: object, **values: object) -> Iterator[None]:
    own = vars(target)
    before = {name: own[name] for name in values if name in own}
    own.update(values)
    try:
        yield
    finally:
        for name in values:
            own.pop(name, None)
        own.update(before)
