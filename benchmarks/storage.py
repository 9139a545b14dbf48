"""An empty store and database: local ones, or under `.ci/services` in MinIO and PostgreSQL."""

import os
import tempfile
import uuid
from contextlib import contextmanager


@contextmanager
def create_storage():
    """Yields the store's address and the database's URL."""
    if "HYPERNTM_TEST_S3" not in os.environ:
        with tempfile.TemporaryDirectory() as directory:
            yield f"{directory}/store", f"sqlite:///{directory}/runs.db"
        return

    import boto3
    import sqlalchemy as sa

    name = f"bench{uuid.uuid4().hex}"
    os.environ["AWS_ENDPOINT_URL"] = os.environ["HYPERNTM_TEST_S3"]
    boto3.client("s3").create_bucket(Bucket=name)
    url = sa.make_url(os.environ["HYPERNTM_TEST_POSTGRES"])
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    yield f"s3://{name}", url.set(database=name).render_as_string(hide_password=False)
