-- The tuning database, version 1. Read it through the views `choices` and `trials`.
--
-- Once released, this file does not change. Version N is made from the one before by migrations/NNN.sql (002.sql
-- first), which the build embeds; a new database runs them all. The library keeps the version in PRAGMA user_version.
-- No table is STRICT, since that would lock out sqlite3 programs older than 3.37.

-- A problem and its transposed twin share a row. `key` spells the twin whose D is row-major, and the other columns
-- show the one that was given first. A later field of the key joins `key` only where it is not "off", so that older
-- libraries go on finding the problems that they know, and no others.
CREATE TABLE problems (
    id        INTEGER PRIMARY KEY,
    key       TEXT NOT NULL UNIQUE,
    m         INTEGER NOT NULL,
    n         INTEGER NOT NULL,
    k         INTEGER NOT NULL,
    batch     INTEGER NOT NULL,
    layout    TEXT NOT NULL,    -- the orders of A, B and D: r or c each
    type      TEXT NOT NULL,    -- of A and B
    out       TEXT NOT NULL,    -- of D
    align_a   INTEGER NOT NULL, -- the bytes, up to 16, that divide the operand's address and strides
    align_b   INTEGER NOT NULL,
    align_d   INTEGER NOT NULL,
    bias      TEXT NOT NULL,    -- none, row or column
    bias_type TEXT
);

-- What was chosen for a problem on one model of GPU. Knobs describe the twin in `key`. Ids rise in the order of
-- storing, which breaks ties of rank.
CREATE TABLE winners (
    id              INTEGER PRIMARY KEY,
    problem_id      INTEGER NOT NULL REFERENCES problems,
    arch            TEXT NOT NULL,    -- the compiler's target, as in sm_90a
    device          TEXT NOT NULL,    -- the GPU's name, as the driver gives it
    family          TEXT NOT NULL,
    params          TEXT NOT NULL,    -- a JSON object of whole numbers, by knob name
    fallback_family TEXT,             -- the fastest that needs no workspace, where the winner needs some
    fallback_params TEXT,
    state           TEXT NOT NULL,    -- in falling rank: pinned, measured, provisional, estimated
    search          INTEGER NOT NULL, -- the version of the search; within a state, the newer ranks higher
    effort          TEXT,             -- and then, in falling rank: exhaustive, default, quick
    time_us         REAL CHECK (time_us > 0),
    stored_at       TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (problem_id, arch, device)
);

-- Every candidate of the search that found a winner.
CREATE TABLE candidates (
    winner_id   INTEGER NOT NULL REFERENCES winners,
    position    INTEGER NOT NULL,
    family      TEXT NOT NULL,
    params      TEXT NOT NULL,
    estimate_us REAL,             -- by the cost model
    time_us     REAL,
    rounds      INTEGER NOT NULL, -- of the race that it lasted
    dropped     TEXT,             -- why it could not race
    PRIMARY KEY (winner_id, position)
) WITHOUT ROWID;

-- The library leaves foreign keys off, as does the sqlite3 program, so a trigger does the cascade for both.
CREATE TRIGGER forget_candidates AFTER DELETE ON winners BEGIN
    DELETE FROM candidates WHERE winner_id = old.id;
END;

-- Compiled kernels, shared by all problems. No winner points here: its knobs give a recipe, and a missing cubin is
-- compiled again.
CREATE TABLE kernels (
    id          INTEGER PRIMARY KEY,
    recipe      TEXT NOT NULL,    -- a source file and its defines
    arch        TEXT NOT NULL,
    source_hash TEXT NOT NULL,    -- of that file and all that it includes
    compiler    TEXT NOT NULL,
    registers   INTEGER NOT NULL,
    spill_bytes INTEGER NOT NULL, -- of local memory for each thread
    serialised  INTEGER NOT NULL, -- 1 if the assembler made wgmma instructions wait for each other
    checksum    TEXT NOT NULL,    -- XXH3, 64 bits, of the cubin
    cubin       BLOB NOT NULL,
    UNIQUE (recipe, arch, source_hash)
);

CREATE VIEW choices AS
SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       family, params, state, round(time_us, 3) AS time_us, round(2e-6 * m * n * k * batch / time_us, 3) AS tflops,
       fallback_family, fallback_params, effort, search, stored_at
FROM winners JOIN problems ON problems.id = problem_id;

CREATE VIEW trials AS
SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias, bias_type,
       c.family, c.params, c.family = w.family AND c.params = w.params AS won,
       round(estimate_us, 3) AS estimate_us, round(c.time_us, 3) AS time_us,
       round(2e-6 * m * n * k * batch / c.time_us, 3) AS tflops, rounds, dropped
FROM candidates c JOIN winners w ON w.id = winner_id JOIN problems ON problems.id = problem_id;
