"""Manifests, and the rest of what the store holds about a study.

studies/STUDY/outline.json                         the names of its stages
studies/STUDY/cancellations/TOKEN
studies/STUDY/stages/STAGE/manifest.json           all of a stage's work, written once
studies/STUDY/stages/STAGE/submissions/N.json      the part that was missing at a submission
studies/STUDY/stages/STAGE/errors/ITEM             why an item last failed
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import NamedTuple

from pydantic import Field

from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm.validation.schema import Schema
from hyperntm_job.champions.lookup import find_genome
from hyperntm_job.runs.documents import StoredDocument
from hyperntm_job.runs.spec import RunSpec, StartingGenome, compute_digest
from hyperntm_job.store import Store
from hyperntm_job.studies.schema import Name


class WorkItem(NamedTuple):
    """One run, or one scaling test. It is small, since every job reads the whole manifest."""

    run_id: str
    cell: int = 0
    seed: int = 0
    parent: str | None = None  # the run whose champion it starts from
    scale: int = 0  # if not 0, the size at which to test this run's champion

    @property
    def name(self) -> str:
        return f"{self.run_id}-at-{self.scale}" if self.scale else self.run_id


class Submission(Schema):
    number: int
    backend: str
    location: dict[str, str]
    arrays: int = Field(ge=1, le=1000)
    made_at: float


class Manifest(StoredDocument):
    study: Name
    stage: Name
    position: int
    digest: str  # of the stage's definition
    pack: int = Field(ge=1)
    submission: Submission | None = None
    cells: list[RunSpec]
    items: list[WorkItem]

    @property
    def jobs(self) -> int:
        return ceil(len(self.items) / self.pack)

    def get_job_items(self, index: int) -> Sequence[WorkItem]:
        if not 0 <= index < self.jobs:
            raise InputError(f"the manifest has jobs 0 to {self.jobs - 1}, and no job {index}")
        return self.items[index * self.pack : (index + 1) * self.pack]

    def describe_item(self, item: WorkItem) -> str:
        if item.scale:
            return f"scaling to {item.scale:,} bits"
        cell = self.cells[item.cell]
        return f"{cell.recipe}, size {cell.lineage}, seed {item.seed}"

    def build_spec(self, item: WorkItem, load_start: Callable[[str], StartingGenome]) -> RunSpec:
        if 0 <= item.cell < len(self.cells):
            start = load_start(item.parent) if item.parent else None
            spec = derive_spec(self.cells[item.cell], item.seed, start)
            if spec.run_id == item.run_id:
                return spec
        raise InputError(f"the manifest of stage {self.stage!r} is damaged at run {item.run_id}")


def derive_spec(cell: RunSpec, seed: int, start: StartingGenome | None) -> RunSpec:
    # model_copy would carry over the cached id, and validation would triple the time to plan.
    values = {name: getattr(cell, name) for name in RunSpec.model_fields}
    values.update(seed=seed, start=start)
    return RunSpec.model_construct(**values)


def create_start_loader(store: Store) -> Callable[[str], StartingGenome]:
    return cache(lambda run_id: find_genome(run_id, store).to_starting_genome())


class Outline(StoredDocument):
    stages: list[Name]


@dataclass(frozen=True)
class StudyRepository:
    """One study's part of the store."""

    store: Store
    study: str

    @classmethod
    def find(cls, store: Store, study: str) -> StudyRepository:
        names = list_study_names(store)
        if not names:
            raise InputError(f"no study has been run in the store {store.url}")
        if study not in names:
            raise build_unknown_name_error("study", study, names)
        return cls(store, study)

    def get_key(self, name: str, stage: str | None = None) -> str:
        return f"studies/{self.study}/{f'stages/{stage}/' if stage else ''}{name}"

    def read_outline(self) -> list[str]:
        return Outline.read(self.store, self.get_key("outline.json")).stages

    def write_outline(self, stages: Sequence[str]) -> None:
        Outline(stages=list(stages)).put(self.store, self.get_key("outline.json"))

    def list_manifest_keys(self) -> list[str]:
        keys = self.store.list_keys(self.get_key("stages/"))
        return [key for key in keys if key.endswith("/manifest.json")]

    def read_manifests(self) -> dict[str, Manifest]:
        return {k.split("/")[3]: Manifest.read(self.store, k) for k in self.list_manifest_keys()}

    def freeze(self, manifest: Manifest) -> Manifest:
        """Store `manifest` unless its stage has one, and return the stored one."""
        key = self.get_key("manifest.json", manifest.stage)
        return manifest if manifest.create(self.store, key) else Manifest.read(self.store, key)

    def read_submissions(self, stage: str) -> list[Submission]:
        keys = self.store.list_keys(self.get_key("submissions/", stage))
        return list(filter(None, (Manifest.read(self.store, key).submission for key in keys)))

    def get_submission_key(self, stage: str, number: int) -> str:
        return self.get_key(f"submissions/{number:04}.json", stage)

    def get_array_name(self, stage: str, number: int, part: int) -> str:
        """Short enough for Kubernetes to add an index, and never taken from the store."""
        suffix = compute_digest(self.store.url, self.study, stage, number, part)[:10]
        return f"{f'{self.study}-{stage}'[:44].rstrip('-')}-{suffix}"

    def get_error_key(self, stage: str, item: WorkItem) -> str:
        return self.get_key(f"errors/{item.name}", stage)

    def list_error_keys(self, stage: str) -> set[str]:
        return set(self.store.list_keys(self.get_key("errors/", stage)))

    def count_cancellations(self) -> int:
        return len(self.store.list_keys(self.get_key("cancellations/")))

    def add_cancellation(self) -> None:
        self.store.put(self.get_key(f"cancellations/{os.urandom(8).hex()}"), b"")


def list_study_names(store: Store) -> list[str]:
    keys = store.list_keys("studies/")
    return [key.split("/")[1] for key in keys if key.endswith("/outline.json")]
