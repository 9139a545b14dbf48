"""The scaling test of a run's champion: done once for each size, and kept in the store."""

import logging
import re
from collections.abc import Iterable

from hyperntm.genome.base import BaseGenome
from hyperntm.validation.errors import InputError
from hyperntm_job.champions.lookup import LoadedGenome, find_genome
from hyperntm_job.recovery.repair import find_damaged_runs, read_result_file
from hyperntm_job.runs.record import RunRecord, StoredScore
from hyperntm_job.store import Store
lazy from hyperntm.evaluation.exact import run_scaling_test

log = logging.getLogger(__name__)

SCALING_TEST = "scaling"


def get_stored_score(record: RunRecord, bits: int) -> StoredScore | None:
    return next((s for s in record.scores if (s.test, s.bits) == (SCALING_TEST, bits)), None)


def is_fixed_size_circuit(genome: BaseGenome) -> bool:
    """Whether `genome` is a `cgp` genome that addresses a sized task's channels one by one. Its
    run's settings do not show that, so no query or study can exclude it in advance."""
    return genome.machine.encoding == "cgp" and bool(genome.machine.bits) and not genome.is_scalable


def compute_scaling_score(loaded: LoadedGenome, bits: int) -> float:
    """The genome's score at `bits`. A champion's is stored, and `sync_runs` then indexes it.

    A circuit of a fixed size scores 0 at any other size.
    """
    # A score on another task is not the run's.
    record = None if loaded.task_differs else loaded.record
    stored = get_stored_score(record, bits) if record else None
    if stored and stored.checksum:  # one without a checksum is verified by computing it again
        return stored.value

    if is_fixed_size_circuit(loaded.genome) and bits != loaded.genome.machine.bits:
        name = f"the champion of run {loaded.record.run_id}" if loaded.record else "the genome"
        log.warning("%s is not scalable, so it scores 0 at %d bits", name, bits)
        value = 0.0
    else:
        value = run_scaling_test(loaded.genome, bits)
    if record and not (stored and stored.value == value):
        key = record.get_key(f"scores/{SCALING_TEST}-{bits}.json")
        score = StoredScore(test=SCALING_TEST, bits=bits, value=value)
        score.replace(checksum=score.compute_checksum(key)).put(record.store, key)
    return value


def repair_scores(record: RunRecord) -> RunRecord:
    """Compute the run's damaged scaling scores again, and return its record with them."""
    for key in record.damaged_scores:
        if match := re.fullmatch(rf".+/{SCALING_TEST}-([0-9]{{1,9}})\.json", key):
            try:
                compute_scaling_score(find_genome(record.run_id, record.store), int(match[1]))
            except InputError as error:
                log.warning("cannot recompute %s: %s", record.store.get_address(key), error)
    return record.reload() if record.damaged_scores else record


def repair_results(store: Store, run_ids: Iterable[str]) -> list[str]:
    """Rebuild the damaged files and scores of finished runs, and return those runs' ids.

    What cannot be rebuilt is logged. Unlike `repair_run`, this reopens no run.
    """
    records = find_damaged_runs(store, run_ids)
    for record in records:
        for name in record.find_damaged_files():
            try:
                read_result_file(record, name)
            except InputError as error:
                log.warning("%s", error)
        repair_scores(record)
    return [record.run_id for record in records]
