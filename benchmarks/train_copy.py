"""Whole `hyperntm train` commands on 8-bit copy: five seeds of the NTM and of the DNC.

    python benchmarks/train_copy.py [OUTPUT_DIRECTORY]

The cache of compiled code starts empty, so seed 0 of each model includes the compilation.
The runs are kept in OUTPUT_DIRECTORY, if given. It must not exist.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

with tempfile.TemporaryDirectory() as temporary_directory:
    output_directory = Path(
        sys.argv[1] if sys.argv[1:] else f"{temporary_directory}/runs"
    ).absolute()
    output_directory.mkdir()
    variables = {
        "STORE": output_directory / "store",
        "DB": f"sqlite:///{output_directory}/runs.db",
        "CACHE": temporary_directory,
    }
    environment = os.environ | {f"HYPERNTM_{key}": str(value) for key, value in variables.items()}
    print("model seed steps   error  CPU s  wall s  peak MB  error at length 100")
    for model in "dnc", "ntm":
        for seed in range(5):
            command = f"-m hyperntm_job train --model {model} --seed {seed} --json".split()
            start_time = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, *command], env=environment, stdout=subprocess.PIPE
            )
            result = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
            print(
                f"{model:5} {seed:4} {result['steps']:5} {result['error']:7.2g}",
                f"{usage.ru_utime + usage.ru_stime:6.1f} {time.perf_counter() - start_time:7.1f}",
                f"{usage.ru_maxrss >> 10:8} {result['length-100.error']:8.2%}",
                flush=True,
            )
