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
