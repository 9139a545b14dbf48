"""Count the S3 requests of a study's job, and of the `study run` that waits for it.

.ci/services python benchmarks/s3_requests.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from storage import create_storage

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.proxy import open_proxy

WARM_UP_SECONDS, WINDOW_SECONDS = 80, 120  # pruning begins with the third checkpoint
STUDY = """name = "endless"
[[stages]]
name = "one"
recipe = "paper-seeded"
generations = 10_000_000
stop = false
"""

with (
    create_storage() as (address, url),
    open_proxy(os.environ["AWS_ENDPOINT_URL"]) as proxy,
    tempfile.TemporaryDirectory() as directory,
):
    counts = {"job": Counter(), "study run": Counter()}

    def count_request(method, path):
        counts["study run" if "studies" in path else "job"][
            "LIST" if "list-type" in path else method
        ] += 1

    (study := Path(directory, "study.toml")).write_text(STUDY)
    command = [sys.executable, "-m", "hyperntm_job", "study", "run", study]
    environment = os.environ | {"AWS_ENDPOINT_URL": proxy.url}
    with subprocess.Popen([*command, "--store", address, "--db", url], env=environment) as process:
        time.sleep(WARM_UP_SECONDS)
        proxy.should_drop = count_request
        time.sleep(WINDOW_SECONDS)
        for sender, by_method in counts.items():
            hourly = {method: n * 3600 // WINDOW_SECONDS for method, n in by_method.items()}
            print(f"{sender}: {sum(hourly.values()):,} requests an hour, {hourly}")
        process.terminate()
