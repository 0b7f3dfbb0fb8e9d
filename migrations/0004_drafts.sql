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
