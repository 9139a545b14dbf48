"""The registry: an SQL index of the store, which can always be rebuilt from it.

All SQL is in this package. `RegistryReader` has the queries, and `Registry` adds the writes.
"""

lazy from hyperntm_job.registry.conditions import Condition
lazy from hyperntm_job.registry.reader import RegistryReader
lazy from hyperntm_job.registry.run_table import RunTable
lazy from hyperntm_job.registry.store_index import Registry
lazy from hyperntm_job.registry.tables import Row

__all__ = ["Condition", "Registry", "RegistryReader", "Row", "RunTable"]
