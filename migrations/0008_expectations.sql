-- The expected failures and skips that people have recorded. One that is withdrawn stays, to explain the runs of its time.
CREATE TABLE expectations (
    id ID_COLUMN,
    project TEXT NOT NULL,
    target TEXT NOT NULL,
    -- The target's tip when it was recorded.
    landing BIGINT NOT NULL,
    test TEXT NOT NULL,
    -- JSON.
    variants TEXT NOT NULL,
    -- JSON.
    outcomes TEXT NOT NULL,
    reason TEXT NOT NULL,
    actor TEXT NOT NULL,
    at BIGINT NOT NULL,
    withdrawn_by TEXT,
    withdrawn_at BIGINT
);

CREATE INDEX expectations_by_target ON expectations (project, target);
