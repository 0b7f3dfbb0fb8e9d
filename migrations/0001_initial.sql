-- One schema for SQLite and PostgreSQL. The store replaces ID_COLUMN with the engine's own
-- auto-numbered key. Times are milliseconds since the Unix epoch.

CREATE TABLE tokens (
    id ID_COLUMN,
    name TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    roles TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);
CREATE UNIQUE INDEX tokens_in_use ON tokens (name) WHERE revoked_at IS NULL;

-- The commits that jobs and tasks name, so that they stay readable when upstream drops them.
CREATE TABLE commits (
    project TEXT NOT NULL,
    sha TEXT NOT NULL,
    landing BIGINT NOT NULL,
    position BIGINT,
    title TEXT NOT NULL,
    author TEXT NOT NULL,
    committed_at BIGINT NOT NULL,
    -- Stays the same when the commit is rebased.
    identity TEXT NOT NULL,
    PRIMARY KEY (project, sha)
);

-- Where building began, for a project that configures no start.
CREATE TABLE starts (
    project TEXT NOT NULL,
    target TEXT NOT NULL,
    landing BIGINT NOT NULL,
    PRIMARY KEY (project, target)
);

-- The landing that `baseline` last named, in case a force push drops its commit.
CREATE TABLE baselines (
    project TEXT PRIMARY KEY,
    landing BIGINT NOT NULL
);

-- Where a project's branches stood when tasks and jobs last caught up with them.
CREATE TABLE syncs (
    project TEXT PRIMARY KEY,
    tips TEXT NOT NULL,
    -- When a server last saw them there.
    seen_at BIGINT NOT NULL
);

-- Which server does a piece of work that needs doing only once.
CREATE TABLE duties (
    name TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE jobs (
    id ID_COLUMN,
    project TEXT NOT NULL,
    target TEXT NOT NULL,
    -- Queueing the same key again gives the same job.
    key TEXT NOT NULL,
    sha TEXT NOT NULL,
    landing BIGINT NOT NULL,
    purpose TEXT NOT NULL,
    -- JSON: a clean build, a choice of tests, a patch, the seed for rotating variants.
    options TEXT NOT NULL,
    -- Whether its run speaks for the whole commit on this target.
    whole BOOLEAN NOT NULL,
    priority BIGINT NOT NULL,
    state TEXT NOT NULL,
    -- The digest of the plan that it was last handed out under.
    plan TEXT,
    attempts BIGINT NOT NULL DEFAULT 0,
    not_before BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    UNIQUE (project, target, key)
);
CREATE INDEX jobs_queue ON jobs (priority DESC, landing DESC, id) WHERE state = 'queued';
CREATE INDEX jobs_by_landing ON jobs (project, landing);
CREATE INDEX jobs_by_state ON jobs (project, target, state, landing);
CREATE INDEX jobs_by_number ON jobs (project, id);
CREATE INDEX jobs_by_commit ON jobs (project, sha, id);
CREATE INDEX jobs_by_purpose ON jobs (project, purpose, id);

CREATE TABLE patches (
    digest TEXT PRIMARY KEY,
    data BYTEA NOT NULL
);

CREATE TABLE leases (
    id ID_COLUMN,
    job BIGINT NOT NULL REFERENCES jobs (id),
    worker TEXT NOT NULL,
    token BIGINT NOT NULL REFERENCES tokens (id),
    request_key TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    ended_at BIGINT,
    ending TEXT,
    reason TEXT NOT NULL DEFAULT '',
    log_bytes BIGINT NOT NULL DEFAULT 0,
    UNIQUE (token, request_key)
);
CREATE INDEX leases_by_job ON leases (job);
CREATE UNIQUE INDEX leases_live ON leases (job) WHERE ended_at IS NULL;

CREATE TABLE log_chunks (
    lease BIGINT NOT NULL REFERENCES leases (id),
    start BIGINT NOT NULL,
    size BIGINT NOT NULL,
    zstd BYTEA NOT NULL,
    PRIMARY KEY (lease, start)
);

-- A stretch of a log that has moved to the log store.
CREATE TABLE log_objects (
    lease BIGINT NOT NULL REFERENCES leases (id),
    start BIGINT NOT NULL,
    size BIGINT NOT NULL,
    name TEXT NOT NULL,
    -- JSON: for each zstd frame, where it ends in the log and in the object.
    frames TEXT NOT NULL,
    PRIMARY KEY (lease, start)
);

CREATE TABLE workers (
    name TEXT PRIMARY KEY,
    offers TEXT NOT NULL,
    seen_at BIGINT NOT NULL
);

-- The names of a project's tests, in blocks as they first came. They are numbered in order, from `first`.
CREATE TABLE test_names (
    project TEXT NOT NULL,
    first BIGINT NOT NULL,
    zstd BYTEA NOT NULL,
    PRIMARY KEY (project, first)
);

-- Which tests a run had, and what was expected of each. Most runs share their roster with the one before.
CREATE TABLE rosters (
    id ID_COLUMN,
    digest TEXT NOT NULL UNIQUE,
    zstd BYTEA NOT NULL
);

CREATE TABLE runs (
    job BIGINT PRIMARY KEY REFERENCES jobs (id),
    -- Whose log it is.
    lease BIGINT REFERENCES leases (id),
    status TEXT NOT NULL,
    reason TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    clean BOOLEAN NOT NULL,
    roster BIGINT NOT NULL REFERENCES rosters (id),
    -- JSON, all three.
    counts TEXT NOT NULL,
    steps TEXT NOT NULL,
    failures_only TEXT NOT NULL,
    finished_at BIGINT NOT NULL
);

-- The outcomes that differ from the roster.
CREATE TABLE findings (
    job BIGINT NOT NULL REFERENCES runs (job),
    test BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (job, test)
);
CREATE INDEX findings_by_test ON findings (test, job);

-- The duration and the place in the log that a target's tests had at some time.
CREATE TABLE usual_timings (
    id ID_COLUMN,
    project TEXT NOT NULL,
    target TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    data BYTEA NOT NULL
);
CREATE INDEX usual_timings_by_target ON usual_timings (project, target, id);

-- How a run's durations and places differ from the usual ones.
CREATE TABLE timings (
    job BIGINT PRIMARY KEY REFERENCES runs (job),
    usual BIGINT REFERENCES usual_timings (id),
    data BYTEA NOT NULL
);

-- A task is only a number for a derived fact. Its state is worked out from that fact and the verdicts.
CREATE TABLE tasks (
    id ID_COLUMN,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- The port of a port task, and otherwise the target.
    scope TEXT NOT NULL,
    -- The origin's hash for a port task.
    key TEXT NOT NULL,
    -- The state that events last told of.
    announced TEXT,
    -- Grows with every change in the project, so that servers can bring their caches forward.
    revision BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (project, kind, scope, key)
);
CREATE INDEX tasks_by_revision ON tasks (project, revision);

-- What people said. Rows are only ever added.
CREATE TABLE verdicts (
    id ID_COLUMN,
    project TEXT NOT NULL,
    task BIGINT NOT NULL REFERENCES tasks (id),
    -- Makes a repeated request or import add nothing.
    uid TEXT NOT NULL,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    at BIGINT NOT NULL,
    text TEXT NOT NULL,
    sha TEXT,
    -- The identities of the commits that it names or overrules, one a line.
    identities TEXT NOT NULL,
    UNIQUE (task, uid)
);
CREATE INDEX verdicts_by_project ON verdicts (project, id);

CREATE TABLE events (
    id ID_COLUMN,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    at BIGINT NOT NULL,
    text TEXT NOT NULL,
    job BIGINT,
    task BIGINT
);

-- Results that may call for an inquiry and have not been analysed yet. Each keeps a few workers from backfill.
CREATE TABLE holds (
    job BIGINT PRIMARY KEY,
    project TEXT NOT NULL,
    at BIGINT NOT NULL
);

-- The run that a team's own CI is adding up for one commit and target.
CREATE TABLE uploads (
    project TEXT NOT NULL,
    target TEXT NOT NULL,
    sha TEXT NOT NULL,
    attempt TEXT NOT NULL,
    -- Holds all that has come so far. Each upload replaces it with another.
    job BIGINT NOT NULL REFERENCES jobs (id),
    -- JSON: the reports and the parts that have come, and what was wrong with them.
    received TEXT NOT NULL,
    PRIMARY KEY (project, target, sha, attempt)
);

CREATE TABLE tries (
    id ID_COLUMN,
    project TEXT NOT NULL,
    -- Asking with the same key again gives the same try.
    key TEXT NOT NULL,
    base TEXT NOT NULL,
    patch TEXT NOT NULL REFERENCES patches (digest),
    title TEXT NOT NULL,
    actor TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (project, key)
);

CREATE TABLE try_jobs (
    try BIGINT NOT NULL REFERENCES tries (id),
    job BIGINT NOT NULL REFERENCES jobs (id),
    -- The same commit and target without the patch.
    base_job BIGINT NOT NULL REFERENCES jobs (id),
    PRIMARY KEY (try, job)
);

-- The latest draft of each port task. It can be made again from git.
CREATE TABLE drafts (
    task BIGINT PRIMARY KEY REFERENCES tasks (id),
    project TEXT NOT NULL,
    origin TEXT NOT NULL,
    onto TEXT NOT NULL,
    -- Of the configuration and the program that made it.
    recipe TEXT NOT NULL,
    -- JSON: its message and mail, its files, and the places left for a person.
    content TEXT NOT NULL,
    patch TEXT NOT NULL REFERENCES patches (digest),
    state TEXT NOT NULL,
    try BIGINT REFERENCES tries (id),
    pushed_patch TEXT,
    -- Where it was pushed, or why it could not be.
    push_note TEXT NOT NULL DEFAULT ''
);
CREATE INDEX drafts_by_project ON drafts (project);

-- How far along the events each webhook has come.
CREATE TABLE webhooks (
    -- Of the project and the address, which may itself be a secret.
    digest TEXT PRIMARY KEY,
    delivered BIGINT NOT NULL,
    -- No other server sends before this: one is sending, or the last try failed.
    busy_until BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0
);
