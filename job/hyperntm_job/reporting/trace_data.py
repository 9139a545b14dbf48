"""A controller's trace as a JSON file."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hyperntm.evaluation.traces import Trace

_FIELDS = "inputs", "outputs", "targets", "mask", "heads", "registers", "tapes"


def serialize_trace(trace: Trace) -> bytes:
    """The keys are the fields of `Trace`, `HeadTrace` and `TapeTrace`. NaN becomes null."""
    document = _convert_value({name: getattr(trace, name) for name in _FIELDS})
    return json.dumps(document, allow_nan=False).encode()


def _convert_value(value: Any) -> Any:
    match value:
        case np.ndarray():
            return np.where(np.isnan(value), np.array(None), value).tolist()
        case Mapping():
            return {name: _convert_value(item) for name, item in value.items()}
        case tuple():  # of `HeadTrace` or `TapeTrace`
            return [_convert_value(item._asdict()) for item in value]
    return np.asarray(value).item()
