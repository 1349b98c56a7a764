-- +goose Up

-- A parcel is a packed snapshot, template or image in the snapshot store.
CREATE TABLE parcels (
    id       text PRIMARY KEY,
    name     text NOT NULL,
    -- snapshot is empty for a template or an image, which snapshots share.
    snapshot text NOT NULL,
    worker   text NOT NULL,
    -- open, whole, missing, damaged or ended
    state    text NOT NULL,
    -- sealed is the only copy of its key. It goes when the parcel ends.
    sealed   bytea,
    parts    integer NOT NULL DEFAULT 0,
    bytes    bigint NOT NULL DEFAULT 0,
    touched  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON parcels (name);
CREATE INDEX ON parcels (snapshot);
CREATE INDEX ON parcels (state);

ALTER TABLE snapshots
    ADD COLUMN compatibility text NOT NULL DEFAULT '',
    -- parcels names those that make up its copy.
    ADD COLUMN parcels       text[],
    ADD COLUMN store_problem text NOT NULL DEFAULT '',
    ADD COLUMN fetched_by    text[] NOT NULL DEFAULT '{}';
