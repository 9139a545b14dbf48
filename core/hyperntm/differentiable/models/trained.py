"""A trained model, and its file: an `.npz` of the weights, with the settings as JSON."""

import io
import json
import zipfile
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hyperntm.differentiable.archives import ARCHIVE_ERRORS
from hyperntm.differentiable.settings import TrainingSettings
from hyperntm.validation.errors import InputError
lazy from hyperntm.differentiable.models.stepper import Stepper

FORMAT, VERSION = "hyperntm-model", 1
MAX_MODEL_BYTES = 1 << 30  # decompressed
_FORMAT_ERRORS = (*ARCHIVE_ERRORS, OverflowError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True)
class TrainedModel:
    settings: TrainingSettings
    weights: dict[str, np.ndarray]  # float32, by stored name
    step: int  # the training step that produced these weights
    lesson: int  # the lesson at that step, from 1

    def create_stepper(self, rows: int | None = None) -> Stepper:
        """The model as a function of one time step, with `rows` memory rows if that is given.

        Raises:
            InputError: The model is bidirectional, `rows` is invalid, or the weights do not match
                the settings.
        """
        return Stepper(self.settings, self.weights, rows)

    def to_bytes(self) -> bytes:
        """The contents of `model.npz`."""
        about = {"format": FORMAT, "version": VERSION, "step": self.step, "lesson": self.lesson}
        about["settings"] = self.settings.to_stored()
        arrays: dict[str, Any] = {"about": np.array(json.dumps(about)), **self.weights}
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises `InputError` unless `data` is a valid model file of this format version."""
        try:
            members = zipfile.ZipFile(io.BytesIO(data)).filelist
            if sum(member.file_size for member in members) > MAX_MODEL_BYTES:
                raise ValueError(f"its decompressed size exceeds {MAX_MODEL_BYTES >> 20} MB")
            with np.load(io.BytesIO(data)) as file:
                about = json.loads(str(file["about"]))
                if (about["format"], about["version"]) != (FORMAT, VERSION):
                    raise ValueError(f"this release reads version {VERSION} of {FORMAT}")
                weights = {name: file[name].astype(np.float32) for name in file if name != "about"}
            settings = TrainingSettings.parse(about["settings"])
            return cls(settings, weights, int(about["step"]), int(about["lesson"]))
        except _FORMAT_ERRORS as error:
            raise InputError(f"not a trained model: {error}") from None
