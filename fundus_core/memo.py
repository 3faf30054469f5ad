"""Keeping what several readers of one object need."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any


class Memo:
    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    def once[Result](self, key: Hashable, make: Callable[[], Result]) -> Result:
        """What `make` gave the first time that `key` was asked for."""
        if key not in self._kept:
            self._kept[key] = make()
        result: Result = self._kept[key]
        return result
