"""The Alembic migrations of the registry. Importing this does not import Alembic."""

from pathlib import Path

lazy from alembic import command
lazy from alembic.config import Config
lazy from sqlalchemy import Connection

_DIRECTORY = Path(__file__).parent

# A migration is versions/REVISION_what.py, and revisions count up from 0001.
REVISIONS = sorted(path.name.partition("_")[0] for path in _DIRECTORY.glob("versions/[0-9]*.py"))
HEAD = REVISIONS[-1]


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Migrate within the caller's transaction, which holds the lock."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_DIRECTORY).replace("%", "%%"))
    command.upgrade(config, revision)
