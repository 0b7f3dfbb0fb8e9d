-- Landings of two projects cannot be compared, so each project has a queue of its own.
DROP INDEX jobs_queue;
CREATE INDEX jobs_queue ON jobs (project, priority DESC, landing DESC, id) WHERE state = 'queued';

-- The job's latest lease. Lease ids rise, so they tell which project has waited longest for its turn.
ALTER TABLE jobs ADD COLUMN last_lease BIGINT;
CREATE INDEX jobs_by_turn ON jobs (project, priority, last_lease) WHERE last_lease IS NOT NULL;
