-- When the attempt that gave the run began. NULL for an upload, and for a run of schema 1.
ALTER TABLE runs ADD COLUMN started_at BIGINT;

-- What a commit that a task names said and changed, in case upstream drops it.
CREATE TABLE commit_contents (
    project TEXT NOT NULL,
    sha TEXT NOT NULL,
    -- JSON: its message, its parents, its files and its diff.
    zstd BYTEA NOT NULL,
    PRIMARY KEY (project, sha)
);

-- The commit that was last pushed. A ref that holds any other has been changed by a person.
ALTER TABLE drafts ADD COLUMN pushed_commit TEXT;

-- Tries of drafts go after confirming and bisecting.
UPDATE jobs SET priority = 28 WHERE purpose = 'try' AND priority = 30;

-- Why the last delivery failed. Empty if it did not.
ALTER TABLE webhooks ADD COLUMN problem TEXT NOT NULL DEFAULT '';

-- In a restored copy, one row: how the names of its own objects in the log store begin. It deletes no others.
CREATE TABLE log_prefix (prefix TEXT NOT NULL);
