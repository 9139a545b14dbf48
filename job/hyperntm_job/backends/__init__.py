"""The back ends that run a study's array jobs."""

from dataclasses import fields
from typing import Any

from hyperntm.validation.errors import build_unknown_name_error
from hyperntm_job.backends.aws_batch import AwsBatchBackend
from hyperntm_job.backends.base import ArrayJob, ArrayState, Backend
from hyperntm_job.backends.kubernetes import KubernetesBackend
from hyperntm_job.backends.local import LocalBackend

__all__ = ["ArrayJob", "ArrayState", "Backend", "create_backend", "locate_backend"]

BACKENDS: dict[str, type[Backend]] = {
    cls.name: cls for cls in (LocalBackend, AwsBatchBackend, KubernetesBackend)
}


def create_backend(name: str, /, **options: Any) -> Backend:
    """The back end `name`, with the `options` that are its fields and are not None."""
    if name not in BACKENDS:
        raise build_unknown_name_error("back end", name, BACKENDS)
    backend_class = BACKENDS[name]
    values = {field.name: options.get(field.name) for field in fields(backend_class)}
    return backend_class(**{key: value for key, value in values.items() if value is not None})


def locate_backend(name: str, location: dict[str, str]) -> Backend:
    """The back end of a stored submission. Only its `location_keys` are taken from `location`."""
    keys = create_backend(name).location_keys
    return create_backend(name, **{key: location.get(key) for key in keys})
