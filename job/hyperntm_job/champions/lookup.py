"""Finding the genome that a user names: by run id or its prefix, by path or by s3:// address."""

import dataclasses
import logging
import re
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from hyperntm.formats import parse_genome, to_json
from hyperntm.formats.files import MAX_BYTES
from hyperntm.genome.base import BaseGenome
from hyperntm.tasks.registry import load_task, replace_task
from hyperntm.validation.errors import InputError
from hyperntm_job.recovery.checkpoints import Snapshot
from hyperntm_job.recovery.progress import read_latest_snapshot
from hyperntm_job.recovery.repair import read_result_file
from hyperntm_job.run_types import get_run_type, open_search
from hyperntm_job.run_types.evolution import compute_genome_digest, restore_best_genome
from hyperntm_job.run_types.training import MODEL_FILE, TRAINING
from hyperntm_job.runs.prefixes import PREFIX_REGEX, resolve_prefix
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runs.spec import RUN_ID_REGEX, RunSpec, StartingGenome, compute_digest
from hyperntm_job.runtime.errors import prefix_errors
from hyperntm_job.store import Store, expand_path, is_url, open_store, read_address
lazy from hyperntm.differentiable.models.trained import MAX_MODEL_BYTES, TrainedModel

log = logging.getLogger(__name__)

_SPEC_ADDRESS_REGEX = re.compile(rf"(?P<store>.*/|)(?P<key>runs/{RUN_ID_REGEX.pattern}/spec\.json)")


class UnfinishedRun(NamedTuple):
    record: RunRecord
    steps: int  # of the checkpoint that the genome comes from


class LoadedGenome(NamedTuple):
    genome: BaseGenome
    record: RunRecord | None = None  # of the finished run whose champion it is
    task_differs: bool = False  # from the one on which it was evolved
    unfinished: UnfinishedRun | None = None  # whose best genome so far it is
    stored_start: StartingGenome | None = None  # if it was read from a run's spec

    def to_starting_genome(self) -> StartingGenome:
        if self.stored_start:
            return self.stored_start
        digest = compute_genome_digest(self.genome)
        start = StartingGenome(genome=to_json(self.genome), digest=digest)
        record, steps = self.unfinished or (self.record, None)
        if record is None:
            return start
        spec = record.spec
        # A child of an unfinished run is not equivalent to the children of finished ones.
        experiment = compute_digest(spec.experiment, steps) if steps else spec.experiment
        ancestry = {"parent": spec.run_id, "lineage": spec.lineage, "experiment": experiment}
        return start.replace(**ancestry, parent_steps=steps)


def find_genome(
    name: str,
    store: Store,
    task: str | None = None,
    network: int | None = None,
    bits: int | None = None,
) -> LoadedGenome:
    """Load the genome that `name` identifies, and bind it to `task` if one is given.

    An unfinished run gives its best genome so far, with a warning. A run's `spec.json` gives the
    genome that the run started from. `network` and `bits` are as for `parse_genome`.

    Raises:
        InputError: `name` is not an evolutionary run with a genome, or a readable genome file.
    """
    if task is not None:
        load_task(task)  # rebuilding a damaged champion may need it
    unfinished = start = None
    if record := find_run(name, store):
        if not get_run_type(record.spec.kind).has_genomes:
            raise InputError(f"run {record.run_id} trained a model, which is not a genome")
        if record.result:
            data = read_result_file(record)
        else:
            snapshot = _read_unfinished_snapshot(record, "genome")
            data = to_json(restore_best_genome(record.spec, snapshot.state)).encode()
            unfinished = UnfinishedRun(record, snapshot.steps)
    elif match := _SPEC_ADDRESS_REGEX.fullmatch(name):
        if not (start := RunSpec.read(open_store(match["store"] or "."), match["key"]).start):
            raise InputError(f"{name} has no starting genome")
        data = start.genome.encode()
    elif is_url(name) or expand_path(name).exists():
        data = read_address(name, MAX_BYTES)
    else:
        raise InputError(f"{name} is neither a file nor a run id; `hyperntm runs` lists those")
    with prefix_errors(name):
        genome = parse_genome(data, network, bits)
    loaded = LoadedGenome(genome, None if unfinished else record, False, unfinished, start)
    if task is None:
        return loaded
    machine = replace_task(genome.machine, task)
    task_differs = not machine.has_same_task(genome.machine)
    genome = dataclasses.replace(genome, machine=machine)
    return loaded._replace(genome=genome, task_differs=task_differs)


def find_run(name: str, store: Store) -> RunRecord | None:
    """The run whose id, id prefix or champion's address is `name`, or None for any other name.

    A file takes precedence over a prefix.

    Raises:
        InputError: `name` is an ambiguous prefix, or has the form of an id and matches no run.
    """
    prefix = name.strip().lower()
    is_id = RUN_ID_REGEX.fullmatch(prefix)
    if is_id and (record := RunRecord.read(store, prefix)):
        return record
    if is_id or (PREFIX_REGEX.fullmatch(prefix) and not Path(name).is_file()):
        run_id = resolve_prefix(store, prefix)
        if run_id and (record := RunRecord.read(store, run_id)):
            return record
        if is_id:
            raise InputError(f"there is no run {prefix} in the store {store.url}")
    address = name if is_url(name) else str(expand_path(name).resolve())
    match = re.fullmatch(
        rf"{re.escape(store.url)}/runs/({RUN_ID_REGEX.pattern})/result-.+", address
    )
    record = RunRecord.read(store, match[1]) if match else None
    return record if record and record.result and record.champion_address == address else None


def find_model(
    name: str, store: Store, data: Path | None = None, task: str | None = None
) -> TrainedModel | None:
    """The model that a training run's id, or an `.npz` address, names. None for other names.

    An unfinished run gives its best model so far, with a warning. That, and rebuilding a damaged
    model, may need `data`, or the user's `task`.
    """
    if record := find_run(name, store):
        if task not in (None, record.spec.settings["task"]):
            load_task(str(task))
        if get_run_type(record.spec.kind).has_genomes:
            return None
        if record.result:
            return TrainedModel.from_bytes(read_result_file(record, data=data))
        arrays = _read_unfinished_snapshot(record, "model").state
        if not (files := TRAINING.extract_files(record.spec, arrays)):
            with closing(open_search(record.spec, 1, data)) as search:
                files = dict(search.conclude(search.from_arrays(arrays))[1])
        return TrainedModel.from_bytes(files[MODEL_FILE])
    is_model_file = name.lower().endswith(".npz")
    return TrainedModel.from_bytes(read_address(name, MAX_MODEL_BYTES)) if is_model_file else None


def _read_unfinished_snapshot(record: RunRecord, noun: str) -> Snapshot:
    spec = record.spec
    if (snapshot := read_latest_snapshot(record)) is None:
        raise InputError(
            f"run {spec.run_id} has not finished, and has no checkpoint yet, so it has no {noun}"
        )
    position = f"{snapshot.steps:,} of {spec.budget:,} {spec.budget_key}"
    log.warning("run %s is unfinished; this is its best %s after %s", spec.run_id, noun, position)
    return snapshot
