-- The tuning database, version 1. Read it through the views in views.sql.
--
-- Once released, these tables do not change. Version N is made from the one before by migrations/NNN.sql (002.sql
-- first), which the build embeds; a new database runs them all. The library keeps the version in PRAGMA user_version.
-- No table is STRICT, since that would lock out sqlite3 programs older than 3.37.

-- A problem and its transposed twin share a row. `key` spells the twin whose D is row-major, and the other columns
-- show the one that was given first; a problem that is gated, grouped or has packed weights has no twin. A field joins
-- `key` only where it is not "off", so that older libraries go on finding the problems that they know, and no others.
-- The addend, the epilogue program and gathering have no columns here: the view `shapes` takes them from `key`.
CREATE TABLE problems (
    id             INTEGER PRIMARY KEY,
    key            TEXT NOT NULL UNIQUE,
    m              INTEGER NOT NULL, -- D[m,n] = A[m,k] * B[k,n], for each of `batch` entries
    n              INTEGER NOT NULL,
    k              INTEGER NOT NULL,
    batch          INTEGER NOT NULL,
    layout         TEXT NOT NULL,    -- the orders of A, B and D: r or c each
    type           TEXT NOT NULL,    -- of A and B
    out            TEXT NOT NULL,    -- of D
    align_a        INTEGER NOT NULL, -- the bytes, up to 16, that divide the operand's address and strides
    align_b        INTEGER NOT NULL,
    align_d        INTEGER NOT NULL,
    bias           TEXT NOT NULL,    -- none, row or column
    bias_type      TEXT,             -- NULL without a bias
    activation     TEXT NOT NULL,    -- none, relu, gelu_tanh, gelu_erf or silu
    c_type         TEXT,             -- of C; NULL where it is D's
    scale_a        TEXT NOT NULL,    -- what shares a scale: none, tensor, channel, 1x32, 1x64, 1x128 or 128x128
    scale_b        TEXT NOT NULL,
    device_factors INTEGER NOT NULL, -- 1 if alpha or beta is in device memory, else 0
    gated          INTEGER NOT NULL, -- 1 if B has 2 n columns, a gate's and an up projection's
    grouped        INTEGER NOT NULL, -- 1 if the m rows are divided among `batch` matrices B
    reproducible   INTEGER NOT NULL  -- 1 if only kernels that all give the same bits could be chosen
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
    search_version  INTEGER NOT NULL, -- within a state, the newer ranks higher
    effort          TEXT,             -- and then, in falling rank: exhaustive, default, quick
    time_us         REAL CHECK (time_us > 0), -- of one call; NULL if it was not timed
    stored_at       TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, -- in UTC; breaks ties of rank between files

    -- problems.key in parts, by which a size that has no choice finds its neighbours.
    kind            TEXT NOT NULL,    -- all but the sizes
    key_m           INTEGER NOT NULL,
    key_n           INTEGER NOT NULL,
    key_k           INTEGER NOT NULL,
    key_batch       INTEGER NOT NULL,
    cell            TEXT NOT NULL,    -- the sizes, each rounded up to a power of two
    UNIQUE (problem_id, arch, device)
);

CREATE INDEX winners_along_m ON winners (arch, kind, key_n, key_k, key_batch, key_m);
CREATE INDEX winners_along_n ON winners (arch, kind, key_m, key_k, key_batch, key_n);
CREATE INDEX winners_along_k ON winners (arch, kind, key_m, key_n, key_batch, key_k);
CREATE INDEX winners_along_batch ON winners (arch, kind, key_m, key_n, key_k, key_batch);
CREATE INDEX winners_in_cell ON winners (arch, kind, cell);

-- Every candidate of the search that found a winner.
CREATE TABLE candidates (
    winner_id   INTEGER NOT NULL REFERENCES winners,
    position    INTEGER NOT NULL, -- in the order of entering, from 0
    family      TEXT NOT NULL,
    params      TEXT NOT NULL,
    estimate_us REAL,             -- by the cost model
    time_us     REAL,             -- NULL if it was not timed
    rounds      INTEGER NOT NULL, -- of the race that it lasted
    dropped     TEXT,             -- why it could not race; NULL if it did
    registers   INTEGER,          -- of its kernel, for each thread
    PRIMARY KEY (winner_id, position)
) WITHOUT ROWID;

-- The library leaves foreign keys off, as does the sqlite3 program, so a trigger does the cascade for both.
CREATE TRIGGER forget_candidates AFTER DELETE ON winners BEGIN
    DELETE FROM candidates WHERE winner_id = old.id;
END;

-- Problems that calls met with no choice stored, under JITGEMM_RECORD_MISSES. At most 10,000.
CREATE TABLE missed (
    problem_id INTEGER NOT NULL REFERENCES problems,
    arch       TEXT NOT NULL,
    device     TEXT NOT NULL,
    missed_at  TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, -- first, in UTC
    PRIMARY KEY (problem_id, arch, device)
) WITHOUT ROWID;

-- A choice serves every GPU of its architecture.
CREATE TRIGGER forget_misses AFTER INSERT ON winners BEGIN
    DELETE FROM missed WHERE problem_id = new.problem_id AND arch = new.arch;
END;

-- Compiled kernels, shared by all problems. No winner points here: its knobs give a recipe, and a missing cubin is
-- compiled again.
CREATE TABLE kernels (
    id          INTEGER PRIMARY KEY,
    recipe      TEXT NOT NULL,    -- a source file and its defines
    arch        TEXT NOT NULL,
    source_hash TEXT NOT NULL,    -- of that file and all that it includes
    compiler    TEXT NOT NULL,    -- as in NVRTC 13.0
    registers   INTEGER NOT NULL, -- for each thread
    spill_bytes INTEGER NOT NULL, -- of local memory for each thread
    serialised  INTEGER NOT NULL, -- 1 if the assembler made wgmma instructions wait for each other
    checksum    TEXT NOT NULL,    -- XXH3, 64 bits, of the cubin
    cubin       BLOB NOT NULL,
    UNIQUE (recipe, arch, source_hash)
);
