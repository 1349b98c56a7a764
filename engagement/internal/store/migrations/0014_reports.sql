-- +goose Up

-- The parts of an engagement's report that a person writes.
CREATE TABLE report_texts (
    engagement_id text PRIMARY KEY REFERENCES engagements,
    version       integer NOT NULL,
    summary       text NOT NULL,
    method        text NOT NULL,
    not_tested    text NOT NULL
);

-- Issued reports. Rows are only ever added, and their files are blobs.
CREATE TABLE reports (
    engagement_id text NOT NULL REFERENCES engagements,
    version       integer NOT NULL,
    issued        timestamptz NOT NULL,
    actor         text NOT NULL,
    since         integer NOT NULL,
    files         jsonb NOT NULL,
    findings      jsonb NOT NULL,
    PRIMARY KEY (engagement_id, version)
);
