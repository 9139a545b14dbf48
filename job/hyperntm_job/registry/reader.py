"""Typed queries over the rows of one store. They import neither NumPy nor pydantic."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from itertools import groupby, repeat
from operator import itemgetter
from typing import NamedTuple

import sqlalchemy as sa

from hyperntm.validation.errors import build_unknown_name_error
from hyperntm_job.registry import tables
from hyperntm_job.registry.conditions import TAG_KEY, Condition
from hyperntm_job.registry.database import Database
from hyperntm_job.registry.markers import read_pairs
from hyperntm_job.registry.run_table import RunTable
from hyperntm_job.registry.settings import FlatSettings, check_key
from hyperntm_job.registry.tables import Row
from hyperntm_job.registry.view import STAGE_KEYS, STATUSES, build_view


class IndexedRun(NamedTuple):
    revision: int
    champion: str | None  # its address, if the run has finished
    parent: str | None


class RegistryReader(Database):
    """Reads the rows whose column `store` is `store_key`, without access to that store.

    Every method raises `TransientError` if a retry may help, and `InputError` if it cannot.
    """

    def __init__(self, url: str, store_key: str = "") -> None:
        super().__init__(url)
        self.store_key = store_key

    def list_runs(self, conditions: Sequence[Condition] = ()) -> list[Row]:
        """The rows of `read_run_table`."""
        return self.read_run_table(conditions).to_rows()

    def read_run_table(
        self,
        conditions: Sequence[Condition] = (),
        *,
        with_stages: bool = False,
        omitted: Collection[str] = (),
    ) -> RunTable:
        """The runs that meet every condition, oldest first, with their champions, tests and tags.

        The columns in `omitted` are not read. With a condition on `study` or `stage`, or
        `with_stages`, each run has the ancestry of its first stage that matches. `with_stages` also
        adds that `study` and `stage`.
        """
        if not (with_stages or any(condition.key in STAGE_KEYS for condition in conditions)):
            return self._read_table(build_view(self.store_key), conditions, omitted)
        table = self._read_table(build_view(self.store_key, sa.true()), conditions, omitted)
        first_indices: dict[str, int] = {}
        for index, run_id in enumerate(table.columns["run_id"]):
            first_indices.setdefault(run_id, index)
        hidden = {"position", *(() if with_stages else STAGE_KEYS)}
        columns = {name: v for name, v in table.columns.items() if name not in hidden}
        return RunTable(columns, table.settings).select_rows([*first_indices.values()])

    def list_stage_runs(self, study: str | None, conditions: Sequence[Condition] = ()) -> list[Row]:
        """As `list_runs`, but a row for each stage of a run, with `study`, `stage`, `position`."""
        if study is not None:
            conditions = [*conditions, Condition.one_of("study", study)]
        # A stage that only scales champions has no searches of its own.
        view = build_view(self.store_key, tables.members.c.scale_bits == 0)
        return self._read_table(view, conditions).to_rows()

    def read_settings(self) -> dict[str, FlatSettings]:
        """The settings of the store's runs, by their hash."""
        runs, settings = tables.runs.c, tables.settings.c
        used = sa.select(runs.settings_hash, runs.kind).where(runs.store == self.store_key)
        kinds = used.distinct().subquery()
        query = sa.select(settings.settings_hash, kinds.c.kind, settings.settings)
        rows = self.read(query.join(kinds, kinds.c.settings_hash == settings.settings_hash))
        return {row["settings_hash"]: FlatSettings(row["kind"], row["settings"]) for row in rows}

    def list_store_keys(self) -> set[str]:
        """The keys of all stores that have runs in the database."""
        return {row["store"] for row in self.read(sa.select(tables.runs.c.store).distinct())}

    def read_indexed_runs(self) -> dict[str, IndexedRun]:
        runs = tables.runs.c
        query = sa.select(runs.run_id, runs.revision, runs.champion, runs.parent)
        query = query.where(runs.store == self.store_key)
        with self.transaction() as connection:
            return {row[0]: IndexedRun(row[1], row[2], row[3]) for row in connection.execute(query)}

    def read_unfinished_revisions(self) -> dict[str, int]:
        runs = tables.runs.c
        query = sa.select(runs.run_id, runs.revision)
        query = query.where(runs.store == self.store_key, runs.status != "finished")
        return {row["run_id"]: row["revision"] for row in self.read(query)}

    def count_runs(self) -> int:
        query = sa.select(sa.func.count()).where(tables.runs.c.store == self.store_key)
        with self.transaction() as connection:
            return connection.execute(query).scalar_one()

    def read_stages(self) -> set[tuple[str, str]]:
        """Every (study, stage) that has members."""
        members = tables.members.c
        query = sa.select(members.study, members.stage).where(members.store == self.store_key)
        return {(row["study"], row["stage"]) for row in self.read(query.distinct())}

    def read_scaling_scores(self) -> dict[str, dict[int, float | None]]:
        """Scores by run id and size. A test that a study has planned but not yet run is None."""
        members, scores = tables.members.c, tables.scores.c
        planned = sa.select(members.run_id, members.scale_bits.label("bits"))
        planned = planned.where(members.store == self.store_key, members.scale_bits > 0)
        recorded = sa.select(scores.run_id, scores.bits, scores.score)
        recorded = recorded.where(scores.store == self.store_key, scores.test == "scaling")
        by_run: dict[str, dict[int, float | None]] = {}
        for row in self.read(planned) + self.read(recorded):
            by_run.setdefault(row["run_id"], {})[row["bits"]] = row.get("score")
        return by_run

    def _read_table(
        self, view: sa.Subquery, conditions: Sequence[Condition], omitted: Collection[str] = ()
    ) -> RunTable:
        stage_order = [view.c[key] for key in ("study", "position") if key in view.c]
        query = sa.select(*(column for column in view.c if column.name not in omitted))
        query = query.order_by(view.c.updated_at.nulls_last(), view.c.run_id, *stage_order)
        keys = {*view.c.keys(), *STAGE_KEYS, TAG_KEY} - {"position"}
        setting_conditions = []
        for condition in conditions:
            if condition.key == TAG_KEY:
                query = query.where(self._build_tag_filter(view.c.run_id, condition))
            elif condition.key in keys:
                query = query.where(condition.to_sql(view.c[condition.key]))
            else:
                setting_conditions.append(condition)
            if condition.key == "status" and (unknown := set(condition.operands) - set(STATUSES)):
                raise build_unknown_name_error("status", min(unknown), STATUSES)
        columns = self.read_columns(query)
        columns["solved"] = [*map(bool, columns["solved"])]
        if "updated_at" in columns:
            columns["updated_at"] = [time and _format_utc(time) for time in columns["updated_at"]]
        columns["tags"] = [*map(self._read_tags().get, columns["run_id"], repeat(()))]
        table = RunTable(columns, self.read_settings())
        for condition in setting_conditions:
            check_key(condition.key, keys, table.settings.values())
            matches = {
                h: condition.matches(s.get(condition.key)) for h, s in table.settings.items()
            }
            hashes = table.columns["settings_hash"]
            table = table.select_rows([i for i, h in enumerate(hashes) if matches.get(h)])
        return table

    def _build_tag_filter(self, run_id: sa.ColumnElement, condition: Condition) -> sa.ColumnElement:
        tags = tables.tags.c
        tagged = sa.select(tags.run_id).where(tags.store == self.store_key)
        is_tagged = run_id.in_(tagged.where(tags.tag.in_(condition.operands)))
        return ~is_tagged if condition.operator == "!=" else is_tagged

    def _read_tags(self) -> dict[str, tuple[str, ...]]:
        with self.transaction() as connection:
            pairs = sorted(read_pairs(connection, tables.tags, self.store_key))
        by_run = groupby(pairs, itemgetter(0))
        return {run_id: tuple(tag for _, tag in group) for run_id, group in by_run}


def _format_utc(time: datetime | str) -> str:
    text = time if isinstance(time, str) else time.astimezone(UTC).isoformat()
    return f"{text[:10]}T{text[11:19]}Z"
