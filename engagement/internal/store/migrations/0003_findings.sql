-- +goose Up

-- A scanner's report. Its outcome is NULL until it has been read to its end.
CREATE TABLE sources (
    n             bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id            text PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    blob          text NOT NULL,
    run           text NOT NULL,
    name          text NOT NULL,
    size          bigint NOT NULL,
    sha256        text NOT NULL,
    actor         text NOT NULL,
    created       timestamptz NOT NULL,
    outcome       jsonb,
    UNIQUE (engagement_id, blob)
);
CREATE INDEX ON sources (engagement_id, n);
CREATE INDEX ON sources (run);

-- Which report showed which host, service or finding. Like flows, these rows
-- have no foreign keys, whose checks would cost more than the rows.
CREATE TABLE sightings (
    engagement_id text NOT NULL,
    key           text NOT NULL,
    source        text NOT NULL,
    PRIMARY KEY (source, key)
);
CREATE INDEX ON sightings (engagement_id, key);

CREATE TABLE hosts (
    n             bigint GENERATED ALWAYS AS IDENTITY,
    engagement_id text NOT NULL REFERENCES engagements,
    key           text NOT NULL,
    address       inet,
    hostname      text NOT NULL,
    doc           jsonb NOT NULL,
    run           text NOT NULL,
    first_seen    timestamptz NOT NULL,
    last_seen     timestamptz NOT NULL,
    out_of_scope  boolean NOT NULL,
    PRIMARY KEY (engagement_id, key)
);
CREATE INDEX ON hosts (engagement_id, n);

CREATE TABLE services (
    LIKE hosts INCLUDING ALL,
    FOREIGN KEY (engagement_id) REFERENCES engagements
);

-- doc is the finding as it was last reported. severity is the one in force:
-- that of doc, unless triage has rated it.
CREATE TABLE findings (
    LIKE hosts INCLUDING ALL,
    id        text NOT NULL UNIQUE,
    title     text NOT NULL,
    search    text NOT NULL,
    severity  text NOT NULL,
    rated     boolean NOT NULL DEFAULT false,
    status    text NOT NULL DEFAULT 'open',
    added_by  text NOT NULL,
    citations jsonb,
    FOREIGN KEY (engagement_id) REFERENCES engagements
);

CREATE TABLE triages (
    n             bigint GENERATED ALWAYS AS IDENTITY,
    engagement_id text NOT NULL REFERENCES engagements,
    finding       text NOT NULL,
    at            timestamptz NOT NULL,
    actor         text NOT NULL,
    status        text NOT NULL,
    severity      text NOT NULL,
    note          text NOT NULL,
    citations     jsonb,
    PRIMARY KEY (finding, n)
);
CREATE INDEX ON triages (engagement_id);

CREATE TABLE cleanups (
    n             bigint GENERATED ALWAYS AS IDENTITY,
    id            text PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    target        text NOT NULL,
    change        text NOT NULL,
    undo          text NOT NULL,
    run           text NOT NULL,
    actor         text NOT NULL,
    created       timestamptz NOT NULL,
    done          timestamptz,
    done_by       text NOT NULL DEFAULT '',
    note          text NOT NULL DEFAULT ''
);
CREATE INDEX ON cleanups (engagement_id, n);
