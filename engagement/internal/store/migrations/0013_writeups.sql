-- +goose Up

-- What people write lies over doc, which stays the scanner's: written holds text by
-- field, and places, unless it is NULL, stands for the one place of doc. A finding
-- that is merged into another keeps its row, so scans still reach it and it can be split off.
ALTER TABLE findings ADD written jsonb, ADD places jsonb, ADD written_search text NOT NULL DEFAULT '',
    ADD draft boolean NOT NULL DEFAULT false, ADD merged_into text NOT NULL DEFAULT '';
CREATE INDEX ON findings (merged_into) WHERE merged_into <> '';

ALTER TABLE triages ADD changes jsonb;

-- An attachment's bytes are the blob that has its ID.
CREATE TABLE attachments (
    n             bigint GENERATED ALWAYS AS IDENTITY,
    id            text PRIMARY KEY,
    engagement_id text NOT NULL REFERENCES engagements,
    finding       text NOT NULL,
    name          text NOT NULL,
    caption       text NOT NULL,
    type          text NOT NULL,
    width         integer NOT NULL,
    height        integer NOT NULL,
    size          bigint NOT NULL,
    sha256        text NOT NULL,
    actor         text NOT NULL,
    created       timestamptz NOT NULL
);
CREATE INDEX ON attachments (finding);
CREATE INDEX ON attachments (engagement_id);

-- The team's write-ups, as the files that were last loaded.
CREATE TABLE library (
    name text PRIMARY KEY,
    text text NOT NULL
);
