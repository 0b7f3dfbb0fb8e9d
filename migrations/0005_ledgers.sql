-- Each project's ledger as of its last sync. It is a cache: without its row, a server reads the history again.
CREATE TABLE ledgers (
    project TEXT PRIMARY KEY,
    -- A digest of the repositories and branches that it follows.
    sources TEXT NOT NULL,
    -- A digest of the rules and settings that made it.
    digest TEXT NOT NULL,
    tips TEXT NOT NULL,
    saved BYTEA NOT NULL
);
