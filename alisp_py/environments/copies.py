"""Copies of environment instances, with whatever was changed after they were made."""

from __future__ import annotations

import io
from typing import Any

import cloudpickle
from gymnasium.utils import EzPickle


def pickled(value: Any) -> bytes:
    """Unlike `deepcopy`, this copies closures too."""
    content = io.BytesIO()
    _Pickler(content).dump(value)
    return content.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """`EzPickle` would call the constructor again, and so forget every later change."""
        if isinstance(value, EzPickle) and type(value).__getstate__ is EzPickle.__getstate__:
            return object.__new__, (type(value),), vars(value), None, None, _set_attributes
        return super().reducer_override(value)


def _set_attributes(value: Any, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)
