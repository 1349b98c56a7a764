-- +goose Up

-- recheck is the check that a person gave a finding, and earlier says where a copy came from.
ALTER TABLE findings ADD recheck jsonb, ADD earlier jsonb;
CREATE INDEX ON findings (split_part(id, '.', 1));

CREATE TABLE retests (
    n             bigint GENERATED ALWAYS AS IDENTITY,
    id            text PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    actor         text NOT NULL,
    created       timestamptz NOT NULL,
    dry_run       boolean NOT NULL
);
CREATE INDEX ON retests (engagement_id, n);

-- One place of one finding in a retest. It has no run if nothing could be run.
CREATE TABLE checks (
    n             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    retest        text NOT NULL REFERENCES retests,
    finding       text NOT NULL,
    asset         jsonb NOT NULL,
    criteria      jsonb NOT NULL,
    run           text NOT NULL,
    verdict       text NOT NULL,
    reason        text NOT NULL
);
CREATE INDEX ON checks (retest, finding);
CREATE INDEX ON checks (engagement_id);
CREATE INDEX ON checks (run) WHERE verdict = 'pending';

-- The testers' files whose contents an entry of the log already vouches for.
CREATE TABLE logged_files (
    engagement_id text NOT NULL REFERENCES engagements,
    sha256        text NOT NULL,
    size          bigint NOT NULL,
    PRIMARY KEY (engagement_id, sha256)
);
