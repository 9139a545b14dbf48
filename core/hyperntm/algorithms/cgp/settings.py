"""The settings of the `cgp` search. One set of defaults serves every task."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hyperntm.config.limits import MAX_LENGTH
from hyperntm.config.settings import PartCount, Settings

# These describe what the search always does, so they cannot be changed.
_FIXED_FIELDS = "encoding", "check", "episodes", "sampling", "edge_vectors", "guide"
_SELECTION_FIELDS = {"lexicase_episodes": "lexicase", "selection": "truncation"}


class CgpSettings(Settings):
    original_fields = Settings.original_fields.union(
        """algorithm heads tapes registers parent_selection population copy_fraction
        lexicase_episodes selection batch_generations""".split()
    )

    algorithm: str = "cgp"
    encoding: Literal["hyperneat", "direct", "cgp"] = "cgp"
    scoring: Literal["bit", "vector", "accuracy"] = "accuracy"
    heads: PartCount | Literal["auto"] = "auto"  # each restart draws a count that is "auto"
    tapes: PartCount | Literal["auto"] = "auto"
    registers: PartCount | Literal["auto"] = "auto"

    generations: int = Field(40_000, ge=1, le=10_000_000)
    target: float | None = 1.0
    check: bool = True
    restart_after: int = Field(100, ge=0, le=10_000_000)  # times a term of the Luby sequence

    episodes: int = 256
    max_length: int = Field(10, ge=1, le=MAX_LENGTH)  # of any episode, validation included
    sampling: Literal["stream", "fixed", "fresh"] = "fresh"
    edge_vectors: bool = True
    batch_generations: int = Field(20, ge=1, le=10_000)  # on one training batch

    population: int = Field(512, ge=2, le=100_000)
    copy_fraction: float = Field(0.1, ge=0, le=0.9)  # offspring that are not mutated
    parent_selection: Literal["truncation", "lexicase", "novelty"] = "lexicase"
    lexicase_episodes: int = Field(48, ge=1, le=256)  # the most episodes that filter one parent
    selection: float = Field(0.2, gt=0, le=1)  # the proportion that truncation keeps

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        self._refuse_changes(_FIXED_FIELDS, "algorithm = 'cgp'")
        for name, method in _SELECTION_FIELDS.items():
            if self.parent_selection != method and self._is_changed(name):
                raise ValueError(f"{name} needs parent_selection = {method!r}")
        if self.tapes == 0 and self.heads != 0:
            raise ValueError(f"tapes = 0 needs heads = 0, not {self.heads!r}")
        if self.heads != "auto" and self.tapes != "auto" and self.tapes > self.heads:
            raise ValueError(f"tapes = {self.tapes} is above heads = {self.heads}")
        return self

    @classmethod
    def get_default_lengths(
        cls, lengths: tuple[int, int], validation_length: int | None
    ) -> tuple[int, int]:
        return lengths[0], max(lengths[1], validation_length or 0)

    def minimize_workload(self) -> Self:
        return self.replace(population=2)
