-- The failure that a regression was first seen by. Its id is `job-test`.
CREATE TABLE regression_ids (
    id ID_COLUMN,
    project TEXT NOT NULL,
    job BIGINT NOT NULL REFERENCES jobs (id),
    -- 0 for a build or a report.
    test BIGINT NOT NULL,
    UNIQUE (job, test)
);
