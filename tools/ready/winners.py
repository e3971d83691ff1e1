#!/usr/bin/env python3
"""Usage: winners.py RESULTS.csv... < TRIALS

Copies a file of trials, and appends the benchmark's winners for the aligned problems without a fused product or a
program. A problem that has trials keeps those alone, since times from different runs do not compare.
"""

import csv
import sys
from pathlib import Path

# The columns of a file of trials, and their cells where the benchmark's results have none.
KEY = {
    **dict.fromkeys(("m", "n", "k", "batch", "layout", "type", "out"), ""),
    **dict.fromkeys(("align_a", "align_b", "align_d"), "16"),
    **{"bias": "none", "bias_type": "", "activation": "none", "c_type": "", "scale_a": "none", "scale_b": "none"},
    **dict.fromkeys(("device_factors", "gated", "grouped", "reproducible", "addend", "gathered", "pointers"), "0"),
    "epilogue": "",
}


def is_wanted(key: dict[str, str]) -> bool:
    """The results do not give alignments, which sizes that are multiples of 16 make certain."""
    is_aligned = all(int(key[size]) % 16 == 0 for size in ("n", "k")) and (
        key["layout"] in ("rcr", "rrr") or int(key["m"]) % 16 == 0
    )
    return is_aligned and key["gated"] == key["grouped"] == "0" and not key["epilogue"]


def main() -> None:
    trials = list(csv.DictReader(sys.stdin))
    known = {tuple(trial[column] for column in KEY) for trial in trials}
    for path in sys.argv[1:]:
        for row in csv.DictReader(Path(path).read_text().splitlines()):
            key = {column: row.get(column) or otherwise for column, otherwise in KEY.items()}
            if not row.get("kernel") or not is_wanted(key) or tuple(key.values()) in known:
                continue
            known.add(tuple(key.values()))
            trial = {"device": row["device"], "arch": "sm_90a", "time_us": row["jitgemm_us"], "kernel": row["kernel"]}
            trials.append(key | trial)
    writer = csv.DictWriter(sys.stdout, [*KEY, "device", "arch", "time_us", "kernel"], lineterminator="\n")
    writer.writeheader()
    writer.writerows(trials)


if __name__ == "__main__":
    main()
