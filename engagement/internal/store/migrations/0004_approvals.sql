-- +goose Up

-- The approval of a start has no engagement until it is used.
CREATE TABLE approvals (
    n             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id            text PRIMARY KEY,
    engagement_id text REFERENCES engagements,
    engagement    text NOT NULL,
    kind          text NOT NULL,
    summary       text NOT NULL,
    target        text NOT NULL,
    listener      jsonb,
    scope         text NOT NULL,
    reason        text NOT NULL,
    requested     timestamptz NOT NULL,
    requested_by  text NOT NULL,
    actor_id      text NOT NULL,
    person        text NOT NULL,

    state         text NOT NULL,
    ttl_seconds   double precision NOT NULL,
    expires       timestamptz NOT NULL,
    decided       timestamptz,
    decided_by    text NOT NULL DEFAULT '',
    own           boolean NOT NULL DEFAULT false,
    note          text NOT NULL DEFAULT '',
    epoch         bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON approvals (engagement_id, n);
CREATE INDEX approvals_live ON approvals (expires) WHERE state IN ('pending', 'granted');

-- Requests that carried an idempotency key. id and request are hashes, and
-- answer is encrypted with a key that only the caller can supply.
CREATE TABLE requests (
    id      bytea PRIMARY KEY,
    request bytea NOT NULL,
    created timestamptz NOT NULL,
    attempt text NOT NULL,
    alive   timestamptz NOT NULL,
    acted   boolean NOT NULL DEFAULT false,
    answer  bytea
);
CREATE INDEX ON requests (created);

-- How far each webhook has got in each log. A webhook is known by the hash of
-- its URL, which may hold a secret.
CREATE TABLE webhooks (
    id text PRIMARY KEY
);
CREATE TABLE deliveries (
    webhook  text NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    log      text NOT NULL,
    number   bigint NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    due      timestamptz NOT NULL,
    PRIMARY KEY (webhook, log)
);
