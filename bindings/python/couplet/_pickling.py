"""Pickling for objects that are dear to rebuild, and that dask sends along with each chunk."""

from __future__ import annotations

import os
import pickle
from collections import deque
from threading import RLock
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

_alive: WeakValueDictionary[str, OncePerProcess] = WeakValueDictionary()
_kept: deque[OncePerProcess] = deque(maxlen=8)
"""The last that were loaded, which stay alive for the chunks that are still to come."""
_locks: dict[int, RLock] = {}


def building() -> RLock:
    """The lock under which such objects are built. A forked child has its own."""
    return _locks.setdefault(os.getpid(), RLock())


class OncePerProcess:
    """An object that never changes, so that a process can answer all its pickles with one copy."""

    def __init__(self) -> None:
        self._token = uuid4().hex
        _alive[self._token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _load, (type(self), self._token, pickle.dumps(self.__getstate__()))

    def __dask_tokenize__(self) -> str:
        return self._token


def _load(kind: type[OncePerProcess], token: str, state: bytes) -> OncePerProcess:
    with building():
        known = _alive.get(token)
        if known is None:
            known = kind.__new__(kind)
            vars(known).update(pickle.loads(state))
            _alive[token] = known
            _kept.append(known)
        return known
