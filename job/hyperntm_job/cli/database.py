"""`hyperntm db`."""

from typer import Typer

from hyperntm_job.cli import options
from hyperntm_job.cli.output import print_output
lazy from hyperntm_job.champions.scaling import repair_results
lazy from hyperntm_job.execution.sync import sync_runs
lazy from hyperntm_job.registry import Registry
lazy from hyperntm_job.store import open_store
lazy from hyperntm_job.studies.refresh import open_existing_registry, sync_index
lazy from hyperntm_migrations import HEAD

app = Typer(help="Maintain the database, which is an index of the store.")


@app.command("upgrade")
def upgrade_database(
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Create the tables, or migrate them to this release's schema."""
    registry = Registry(open_store(store), db)
    registry.prepare()
    text = f"{registry.name} is up to date, at schema {HEAD}."
    print_output({"database": registry.name, "schema": HEAD}, text, as_json)


@app.command("sync")
def sync_database(
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Make the database match the store: add and remove rows, and rebuild damaged results."""
    registry = open_existing_registry(store_address, db)
    store = registry.store
    updated, finished = sync_index(registry, rewrite_stages=True)
    if repaired_ids := repair_results(store, finished):
        sync_runs(store, registry, repaired_ids)
    registry.remove_previous_locations()
    text = f"Runs updated: {updated:,}. Finished runs in {store.url}: {len(finished):,}."
    print_output({"updated": updated, "finished": len(finished)}, text, as_json)
