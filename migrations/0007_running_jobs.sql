-- The person who cancelled a job. The server does not queue such a job again until its `not_before`.
ALTER TABLE jobs ADD COLUMN cancelled_by TEXT;
ALTER TABLE jobs ADD COLUMN cancelled_at BIGINT;
CREATE INDEX jobs_cancelled ON jobs (project, not_before) WHERE cancelled_by IS NOT NULL;

-- JSON: the step and the tests that a live lease last told of, and when it did.
ALTER TABLE leases ADD COLUMN progress TEXT;
ALTER TABLE leases ADD COLUMN progress_at BIGINT;

-- The lease whose build a shard tests. Until that ends, the shard's own lease holds its report, as compressed JSON.
ALTER TABLE jobs ADD COLUMN parent_lease BIGINT;
CREATE INDEX jobs_by_parent ON jobs (parent_lease) WHERE parent_lease IS NOT NULL;
ALTER TABLE leases ADD COLUMN shard_report BYTEA;

CREATE INDEX try_jobs_by_base ON try_jobs (base_job);
