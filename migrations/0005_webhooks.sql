-- How far along the events each webhook has come.
CREATE TABLE webhooks (
    -- Of the project and the address, which may itself be a secret.
    digest TEXT PRIMARY KEY,
    delivered BIGINT NOT NULL,
    -- No other server sends before this: one is sending, or the last try failed.
    busy_until BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0
);
