-- What a debugger found in a run's crashes.
CREATE TABLE crashes (
    job BIGINT PRIMARY KEY REFERENCES runs (job),
    -- JSON.
    zstd BYTEA NOT NULL
);

-- The files that are kept of an attempt. Their contents are in the data folder or in the log store.
CREATE TABLE artifacts (
    id ID_COLUMN,
    lease BIGINT NOT NULL REFERENCES leases (id),
    name TEXT NOT NULL,
    size BIGINT NOT NULL,
    executable BOOLEAN NOT NULL,
    -- How much of it has come.
    received BIGINT NOT NULL,
    -- What has come takes this much, compressed.
    stored_bytes BIGINT NOT NULL,
    -- How the names of its chunks begin.
    object TEXT NOT NULL,
    in_bucket BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (lease, name)
);
