"""Everything that determines a run's result, and the id derived from it."""

import hashlib
import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from hyperntm.config.limits import MAX_SEED
from hyperntm.config.settings import StoredSettings
from hyperntm.validation.errors import InputError
from hyperntm.validation.schema import Schema
from hyperntm_job.runs.documents import StoredDocument

# The search, its budget, and "n" if it does not stop at a solution.
RUN_ID_REGEX = re.compile(r"(?P<search>[0-9a-f]{16})-(?P<budget>[0-9]{1,10})(?P<no_stop>n?)")


class StartingGenome(Schema):
    """The genome that a run starts from, and where it came from."""

    genome: str  # as JSON
    digest: str
    parent: str | None = None  # the run whose champion it is
    lineage: str = "file"  # the parent's
    experiment: str | None = None  # the parent's
    # If the parent was unfinished, the steps of the checkpoint that had this genome as its best.
    parent_steps: int | None = Field(None, exclude_if=lambda value: value is None)


class RunSpec(StoredDocument):
    kind: str  # of its run type
    algorithm: int  # the version of that kind's algorithm
    recipe: str  # only a label: `settings` is complete
    settings: dict[str, Any]  # resolved, as JSON values
    seed: int = Field(ge=0, le=MAX_SEED)
    start: StartingGenome | None = None

    @classmethod
    def from_settings(cls, recipe: str | Path, settings: StoredSettings, **fields: Any) -> Self:
        """Raises `InputError` if one of the other `fields` is invalid."""
        return cls.parse(fields | {"recipe": Path(recipe).name, "settings": settings.to_stored()})

    @property
    def budget_key(self) -> str:
        """The name of the setting that holds the budget."""
        return "generations" if "generations" in self.settings else "steps"

    @property
    def budget(self) -> int:
        return self.settings[self.budget_key]

    @cached_property
    def run_id(self) -> str:
        """Runs that differ only in their budget or `stop` share the first part, the search id."""
        identity = {k: v for k, v in self.settings.items() if k not in (self.budget_key, "stop")}
        start = self.start and self.start.digest
        search = compute_digest(self.kind, self.algorithm, identity, self.seed, start)
        return f"{search}-{self.budget}{'' if self.settings['stop'] else 'n'}"

    @cached_property
    def settings_hash(self) -> str:
        return compute_digest(self.kind, self.algorithm, self.settings)

    @property
    def experiment(self) -> str:
        """Equal for runs that differ only in their seeds and in those of their ancestors."""
        if self.start is None:
            return self.settings_hash
        return compute_digest(self.settings_hash, self.start.experiment or self.start.digest)

    @property
    def lineage(self) -> str:
        """The sizes of its ancestry, such as "3 -> 5 -> 9"; for a task with no size, its name."""
        size = str(self.settings.get("bits") or self.settings["task"])
        return f"{self.start.lineage} -> {size}" if self.start else size

    def describe_start(self) -> str | None:
        if self.start is None:
            return None
        steps = self.start.parent_steps
        mark = f", unfinished at generation {steps:,}" if steps else ""
        return f"{self.start.parent or 'a file'}{mark} ({self.lineage})"

    def with_budget(self, budget: int) -> Self:
        return self.replace(settings=self.settings | {self.budget_key: budget})

    def check_version(self, algorithm: int) -> None:
        """Raise `InputError` unless the spec is for this version of the algorithm."""
        if algorithm != self.algorithm:
            raise InputError(
                f"run {self.run_id} needs version {self.algorithm} of the algorithm, and this"
                f" release has {algorithm}"
            )


def compute_digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
