"""Where a store's default index is, and the key of a store's rows in a database."""

import hashlib
import os
from pathlib import Path

import sqlalchemy as sa

from hyperntm_job.store import Store

INDEX_FILE = "hyperntm.db"
# Values of the column `store` that are not addresses.
ENCLOSING_STORE = "."  # the directory that contains the SQLite file, so the two move together
UNASSIGNED_STORE = ""  # rows migrated from schema 0001, which did not record their store


def get_default_url(store: Store) -> str:
    """SQLite in the store, or in the user's cache for an S3 or read-only store."""
    if store.root is None or _is_read_only(store.root) or _is_read_only(store.root / INDEX_FILE):
        path = _get_cache_path(store.get_identity())
    else:
        path = store.root / INDEX_FILE
    return sa.URL.create("sqlite", database=str(path)).render_as_string()


def get_store_key(store: Store, url: sa.URL) -> str:
    """The value of the column `store` in this store's rows of the database at `url`."""
    is_enclosed = (
        store.root is not None
        and url.get_backend_name() == "sqlite"
        and os.path.realpath(str(url.database)) == str(store.root / INDEX_FILE)
    )
    return ENCLOSING_STORE if is_enclosed else store.url


def _is_read_only(path: Path) -> bool:
    return os.access(path, os.F_OK) and not os.access(path, os.W_OK)


def _get_cache_path(identity: str) -> Path:
    cache = os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache")  # noqa: PTH111 (no HOME)
    name = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
    return Path(cache, "hyperntm", "indexes", f"{name}.db")
