-- Results that may call for an inquiry and have not been analysed yet. While a project has one, its backfill waits.
CREATE TABLE holds (
    job BIGINT PRIMARY KEY,
    project TEXT NOT NULL,
    at BIGINT NOT NULL
);
