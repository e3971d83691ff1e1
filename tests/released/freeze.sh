#!/usr/bin/env bash
# Usage: tests/released/freeze.sh VERSION
# Keeps a database and an export of the jitgemm on the path, in the folder VERSION here. Run it once for each release,
# and never edit what it wrote. It needs NVRTC and sqlite3, but no GPU: states, times, trials and the cubin are made up.
set -euo pipefail
here=$(dirname "$0")
folder=$here/${1:?give the version, as in 0.1}
JITGEMM_DB=$(mktemp)
export JITGEMM_DB
trap 'rm -f "$JITGEMM_DB"' EXIT

jitgemm tune "$here/shapes.csv" --device h100
jitgemm tune 16x6144x4096 --device a100
sqlite3 "$JITGEMM_DB" <<'SQL'
UPDATE winners SET state = 'measured', effort = 'default', time_us = 2.5 * id WHERE id % 4 <> 0;
UPDATE winners SET state = 'pinned', effort = 'exhaustive' WHERE id = 2;
UPDATE winners SET state = 'provisional' WHERE id = 3;
INSERT INTO candidates SELECT id, 0, family, params, 3, time_us, 9, NULL, 96 FROM winners WHERE id = 1;
INSERT INTO candidates SELECT 1, 1, family, params, 4, NULL, 0, 'spills', 255 FROM winners WHERE arch = 'sm_80';
INSERT INTO missed (problem_id, arch, device) SELECT id, 'sm_89', 'NVIDIA L40S' FROM problems;
DELETE FROM kernels WHERE id > 1;
UPDATE kernels SET source_hash = 'released', cubin = CAST('cubin' AS BLOB), checksum = '3777ceaa352be0e5';
SQL

mkdir -p "$folder"
jitgemm export >"$folder/choices.csv"
sqlite3 "$JITGEMM_DB" .dump \
    "SELECT 'PRAGMA application_id = ' || application_id || ';' FROM pragma_application_id" \
    "SELECT 'PRAGMA user_version = ' || user_version || ';' FROM pragma_user_version" >"$folder/tuning.sql"
