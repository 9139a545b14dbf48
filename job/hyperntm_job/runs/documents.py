"""The versioned JSON documents of a store. They are validated when read."""

import json
from typing import Self

from hyperntm.validation.errors import InputError
from hyperntm.validation.schema import Schema
from hyperntm_job.runtime.errors import DamagedFileError
from hyperntm_job.store import Store

FORMAT = 1


class StoredDocument(Schema):
    def create(self, store: Store, key: str) -> bool:
        return store.create(key, self._serialize())

    def put(self, store: Store, key: str) -> None:
        """Overwrite the key."""
        store.put(key, self._serialize())

    def _serialize(self) -> bytes:
        return json.dumps({"format": FORMAT} | self.model_dump(mode="json"), indent=1).encode()

    @classmethod
    def read(cls, store: Store, key: str) -> Self:
        """Raises `DamagedFileError` if it is missing or invalid, `InputError` if it is newer."""
        data = store.get(key)
        try:
            document = json.loads(data or b"")
            version = document.pop("format")
            if version == FORMAT:
                return cls.parse(document)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            state = "missing" if data is None else f"damaged: {error}"
            raise DamagedFileError(f"{store.get_address(key)} is {state}") from None
        raise InputError(f"{store.get_address(key)} has format {version!r:.20}; upgrade hyperntm")
