"""Evolution and gradient training, behind the interface `RunType`."""

from collections.abc import Container, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm_job.run_types.base import RunType, Search
from hyperntm_job.run_types.evolution import EVOLUTION
from hyperntm_job.run_types.training import TRAINING
lazy from hyperntm.config.settings import StoredSettings
lazy from hyperntm_job.runs.spec import RunSpec

RUN_TYPES: dict[str, RunType] = {run_type.kind: run_type for run_type in (EVOLUTION, TRAINING)}


def get_run_type(kind: str) -> RunType:
    if kind not in RUN_TYPES:
        raise build_unknown_name_error("kind of run", kind, RUN_TYPES)
    return RUN_TYPES[kind]


def infer_run_type(keys: Container[str]) -> RunType:
    """The type of a study's stage: the last whose `model_key` it sets, or else evolution."""
    matches = (each for each in reversed(RUN_TYPES.values()) if each.model_key in keys)
    return next(matches, EVOLUTION)


def open_search(spec: RunSpec, threads: int, data: Path | None) -> Search:
    return get_run_type(spec.kind).open_search(spec, threads, data)


def add_omitted_settings(kind: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings, with the defaults that `StoredSettings.to_stored` omitted."""
    try:
        return _get_omitted_defaults(get_run_type(kind).get_settings_class(stored, None)) | dict(
            stored
        )
    except InputError:  # a query must still list the runs of an algorithm that is not installed
        return dict(stored)


@cache
def _get_omitted_defaults(settings_class: type[StoredSettings]) -> dict[str, Any]:
    defaults = settings_class.model_construct()
    return defaults.model_dump(mode="json", exclude=set(settings_class.original_fields))
