"""`hyperntm scale`."""

from typing import Annotated

from typer import Argument, Option

from hyperntm.validation.errors import InputError, check_range
from hyperntm_job.cli import options
from hyperntm_job.cli.output import print_rows
lazy from hyperntm.config.limits import MAX_BITS
lazy from hyperntm.config.settings import PASS_THRESHOLD
lazy from hyperntm_job.champions import scaling
lazy from hyperntm_job.champions.lookup import find_genome
lazy from hyperntm_job.champions.transfer import find_champions, select_champion_ids
lazy from hyperntm_job.execution.indexer import Indexer
lazy from hyperntm_job.registry import Registry
lazy from hyperntm_job.store import open_store
lazy from hyperntm_job.studies.refresh import open_existing_registry, sync_index


def scale_champions(
    genomes: Annotated[
        list[str] | None,
        Argument(metavar="[GENOME]...", help="Run ids, or genomes' paths or s3:// addresses."),
    ] = None,
    where: options.WhereOption = None,
    bits: Annotated[
        list[int] | None, Option(metavar="N", help="The size to test, 1000 if unset; repeatable.")
    ] = None,
    task: options.TaskOption = None,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
    as_csv: options.CsvFlag = False,
) -> None:
    """Test champions at another size, without training, and record their scores."""
    if bool(genomes) == bool(where):
        raise InputError("either name genomes, or choose champions with --where")
    sizes, store = bits or [1000], open_store(store_address)
    for size in sizes:
        check_range("bits", size, 1, MAX_BITS)
    if where:
        registry = open_existing_registry(store_address, db)
        matches = find_champions(registry, where, sync_index(registry).finished, is_scaling=True)
        genomes = select_champion_ids(matches)
    loaded = {name: find_genome(name, store, task) for name in genomes or ()}
    # Genomes from files need no database, so they should not wait for SQLAlchemy's import.
    indexer = Indexer(Registry(store, db)) if any(each.record for each in loaded.values()) else None
    if indexer:
        indexer.check()
    rows, has_unfinished = [], any(each.unfinished for each in loaded.values())
    for name, each in loaded.items():
        is_scalable = each.genome.is_scalable
        for size in sizes:
            fitness = scaling.compute_scaling_score(each, size)
            row = {"genome": name, "bits": size, "fitness": fitness}
            row |= {"scales": fitness >= PASS_THRESHOLD, "scalable": is_scalable}
            rows.append(
                row | ({"unfinished": each.unfinished is not None} if has_unfinished else {})
            )
        if indexer and each.record:
            indexer.finish(each.record.reload())
    print_rows(rows, list(rows[0]), as_json=as_json, as_csv=as_csv)
