-- +goose Up

-- The last serial of the engagement's watched services. Workers fetch what is above the one that they have.
ALTER TABLE engagements ADD watch_serial bigint NOT NULL DEFAULT 0;

-- A service whose health is watched, from its first reading on.
CREATE TABLE watched (
    engagement_id text NOT NULL REFERENCES engagements,
    address       inet NOT NULL,
    port          integer NOT NULL,
    name          text NOT NULL,
    aliases       text[],
    found         boolean NOT NULL,
    serial        bigint NOT NULL,
    -- How often its host has been opened again, and whether it has been up since.
    reopened      integer NOT NULL,
    armed         boolean NOT NULL,
    baseline      jsonb NOT NULL,
    last          jsonb NOT NULL,
    tested        timestamptz,
    PRIMARY KEY (engagement_id, address, port)
);

-- Each time that a host was shut. runs has all that were going on as it failed.
CREATE TABLE shutdowns (
    n             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    address       inet NOT NULL,
    port          integer NOT NULL,
    name          text NOT NULL,
    fault         text NOT NULL,
    since         timestamptz NOT NULL,
    at            timestamptz NOT NULL,
    running       jsonb NOT NULL,
    runs          text[] NOT NULL,
    opened        timestamptz,
    opened_by     text NOT NULL DEFAULT '',
    note          text NOT NULL DEFAULT ''
);
CREATE INDEX ON shutdowns (engagement_id, address);

CREATE TABLE stop_links (
    n             bigint GENERATED ALWAYS AS IDENTITY,
    id            text PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    hash          bytea NOT NULL UNIQUE,
    name          text NOT NULL,
    created       timestamptz NOT NULL,
    created_by    text NOT NULL,
    expires       timestamptz NOT NULL,
    revoked       timestamptz,
    used          timestamptz,
    -- How many questions it has asked in the minute since asking.
    asking        timestamptz,
    questions     integer NOT NULL DEFAULT 0
);
CREATE INDEX ON stop_links (engagement_id, n);
