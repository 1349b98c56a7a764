-- +goose Up

CREATE TABLE services (
    n             bigint GENERATED ALWAYS AS IDENTITY,
    engagement_id text NOT NULL REFERENCES engagements,
    key           text NOT NULL,
    doc           jsonb NOT NULL,
    run           text NOT NULL,
    first_seen    timestamptz NOT NULL,
    last_seen     timestamptz NOT NULL,
    PRIMARY KEY (engagement_id, key)
);
CREATE INDEX ON services (engagement_id, n);

CREATE TABLE findings (
    n             bigint GENERATED ALWAYS AS IDENTITY,
    id            text PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    key           text NOT NULL,
    severity      text NOT NULL,
    doc           jsonb NOT NULL,
    run           text NOT NULL,
    first_seen    timestamptz NOT NULL,
    last_seen     timestamptz NOT NULL,
    UNIQUE (engagement_id, key)
);
CREATE INDEX ON findings (engagement_id, n);
