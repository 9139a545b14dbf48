"""Named arrays as bytes: an `.npz` file without pickles, followed by its SHA-256."""

import hashlib
import io
import zipfile
from collections.abc import Mapping

import numpy as np

FORMAT = 1
MAX_BYTES = 8 << 30  # unpacked
_DIGEST_SIZE = hashlib.sha256().digest_size


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    # NumPy's own compression takes several times as long as level 1.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in {"format": np.array(FORMAT), **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    data = buffer.getvalue()
    return data + hashlib.sha256(data).digest()


def unpack(data: bytes) -> dict[str, np.ndarray]:
    """Raises ValueError for anything but an intact archive of this format."""
    body = data[:-_DIGEST_SIZE]
    if hashlib.sha256(body).digest() != data[-_DIGEST_SIZE:]:
        raise ValueError("its checksum is wrong")
    try:
        with np.load(io.BytesIO(body), allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GB")
            arrays = {name: np.asarray(archive[name]) for name in archive}
        version = int(arrays.pop("format"))
    except Exception as error:  # zipfile, zlib and NumPy each have their own
        raise ValueError(f"it cannot be read: {error}") from None
    if version != FORMAT:
        raise ValueError(f"it has format {version}, and this release reads {FORMAT}")
    return arrays
