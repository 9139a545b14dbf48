"""Mirroring the store's tags and deletions, within the caller's transaction."""

from collections.abc import Collection

import sqlalchemy as sa

lazy from hyperntm_job.registry.writing import insert_missing

type Pair = tuple[str, str]  # a run id, and a tag or a token


def read_pairs(connection: sa.Connection, table: sa.Table, store_key: str) -> set[Pair]:
    run_id, text, store = table.c
    rows = connection.execute(sa.select(run_id, text).where(store == store_key)).all()
    return {(row[0], row[1]) for row in rows}


def replace_pairs(
    connection: sa.Connection, table: sa.Table, store_key: str, pairs: Collection[Pair]
) -> None:
    indexed, (run_id, text, store) = read_pairs(connection, table, store_key), table.c
    if removed := sorted(indexed.difference(pairs)):
        is_pair = (run_id == sa.bindparam("id")) & (text == sa.bindparam("text"))
        parameters = [{"id": pair[0], "text": pair[1]} for pair in removed]
        connection.execute(table.delete().where(is_pair, store == store_key), parameters)
    added = [(*pair, store_key) for pair in set(pairs) - indexed]
    insert_missing(
        connection, table, [dict(zip(table.c.keys(), row, strict=True)) for row in added]
    )
