"""The exceptions shared by the readers of model files and bAbI archives."""

import zipfile
import zlib

# KeyError is a missing member or a dangling link. RuntimeError is encryption, or an unsupported
# compression method.
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError)
