"""The index of one store: the queries of `RegistryReader`, and the writes that maintain it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import sqlalchemy as sa

from hyperntm_job.registry import tables
from hyperntm_job.registry.deletion import (
    RUN_TABLES,
    delete_members,
    delete_rows,
    delete_unplanned_runs,
    reset_runs,
)
from hyperntm_job.registry.location import (
    ENCLOSING_STORE,
    UNASSIGNED_STORE,
    get_default_url,
    get_store_key,
)
from hyperntm_job.registry.markers import read_pairs, replace_pairs
from hyperntm_job.registry.reader import RegistryReader
from hyperntm_job.runs.markers import DELETIONS, TAGS
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.store import Store
lazy from hyperntm_job.registry.writing import PlannedRun, add_members, write_record
lazy from hyperntm_job.runs.curve import Curve
lazy from hyperntm_job.runs.record import RunRecord


class Registry(RegistryReader):
    def __init__(self, store: Store, url: str | None = None) -> None:
        """The index of `store` in the database at `url`, or else in the store's own database."""
        super().__init__(url or get_default_url(store))
        self.store, self.store_key = store, get_store_key(store, self.url)

    def index_runs(
        self, runs: Iterable[tuple[RunRecord, Curve | None]], progress: Mapping | None = None
    ) -> None:
        """Write these runs' rows, except where the index has a later revision.

        A curve is None if its file is damaged. `progress` holds a running run's latest metrics.
        """
        if self.store_key == ENCLOSING_STORE and not Path(self.store.url).is_dir():
            # Creating the index would recreate the directory of an unmounted store.
            raise TransientError(f"cannot use the database {self.name}: its directory is missing")
        with self.transaction(write=True) as connection:
            for record, curve in runs:
                write_record(connection, self.store_key, record, curve, progress or {})

    def replace_stage(
        self, study: str, stage: str, position: int, members: Sequence[PlannedRun]
    ) -> None:
        """Set a stage's members. A member that has no row yet gets a pending one."""
        stage_row = {"store": self.store_key, "study": study, "stage": stage, "position": position}
        with self.transaction(write=True) as connection:
            delete_members(connection, self.store_key, study, stage)
            add_members(connection, stage_row, members)
            delete_unplanned_runs(connection, self.store_key)

    def read_final_run_ids(self) -> set[str]:
        """The finished runs whose champion's address is in the store's present location."""
        runs, prefix = tables.runs.c, self.store.get_address("runs/")
        has_own_address = sa.func.substr(runs.champion, 1, len(prefix)) == prefix
        query = sa.select(runs.run_id).where(runs.store == self.store_key, has_own_address)
        return set(self.read_columns(query)["run_id"])

    def remove_runs(self, run_ids: Collection[str]) -> None:
        """Delete these runs' rows, or reset them to pending if a study's manifest lists them."""
        if run_ids:
            with self.transaction(write=True) as connection:
                reset_runs(connection, self.store_key, run_ids)

    def sync_markers(self) -> None:
        """Copy the store's tags, and remove the rows of runs with a deletion not yet applied."""
        for directory, table in (TAGS, tables.tags), (DELETIONS, tables.deletions):
            with self.transaction() as connection:
                indexed = read_pairs(connection, table, self.store_key)
            if (stored := directory.list_pairs(self.store)) != indexed:
                with self.transaction(write=True) as connection:
                    replace_pairs(connection, table, self.store_key, stored)
                    if directory is DELETIONS:
                        run_ids = {run_id for run_id, _ in stored - indexed}
                        reset_runs(connection, self.store_key, run_ids)

    def remove_stages(self, stages: Collection[tuple[str, str]]) -> None:
        """Delete the members of each (study, stage), and their runs that never began."""
        if stages:
            with self.transaction(write=True) as connection:
                for study, stage in sorted(stages):
                    delete_members(connection, self.store_key, study, stage)
                delete_unplanned_runs(connection, self.store_key)

    def remove_unassigned_rows(self) -> None:
        """Delete the rows from schema 0001 that this store's own rows have superseded."""
        runs, own_runs = tables.runs, tables.runs.alias()
        query = sa.select(runs.c.run_id).where(runs.c.store == UNASSIGNED_STORE)
        if self.store_key != ENCLOSING_STORE:
            own_ids = sa.select(own_runs.c.run_id).where(own_runs.c.store == self.store_key)
            prefix = self.store.get_address("runs/")
            has_own_address = sa.func.substr(tables.champions.c.address, 1, len(prefix)) == prefix
            query = query.outerjoin(tables.champions)
            query = query.where(runs.c.run_id.in_(own_ids) | has_own_address)
        if run_ids := [row["run_id"] for row in self.read(query)]:
            with self.transaction(write=True) as connection:
                delete_rows(connection, UNASSIGNED_STORE, run_ids, RUN_TABLES)

    def remove_previous_locations(self) -> None:
        """Delete the rows that this store had under the path of a directory that no longer exists.

        Runs are deterministic, so a store is identified by finishing times as well as run ids.
        """
        runs = tables.runs.c
        query = sa.select(runs.store, runs.run_id, runs.updated_at).where(runs.status == "finished")
        results: dict[str, set[tuple]] = {}
        for row in self.read(query):
            results.setdefault(row["store"], set()).add((row["run_id"], row["updated_at"]))
        own_results = results.pop(self.store_key, set())
        for store_key, other_results in results.items():
            path = Path(store_key)
            if path.is_absolute() and other_results <= own_results and not path.exists():
                with self.transaction(write=True) as connection:
                    for table in RUN_TABLES:
                        connection.execute(table.delete().filter_by(store=store_key))
