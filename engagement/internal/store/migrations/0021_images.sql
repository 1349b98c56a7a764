-- +goose Up

-- The toolkits that every worker boots from one image.
CREATE TABLE images (
    name      text PRIMARY KEY,
    digest    text NOT NULL,
    upload    text NOT NULL,
    size      bigint NOT NULL,
    container jsonb,
    publisher text NOT NULL,
    published timestamptz NOT NULL
);

-- An image as package images packs it. The parts come before their image's row.
CREATE TABLE image_parts (
    upload text NOT NULL,
    part   integer NOT NULL,
    data   bytea NOT NULL,
    stored timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (upload, part)
);

-- They are compressed already.
ALTER TABLE image_parts ALTER data SET STORAGE EXTERNAL;

-- Whether a run's end kills every other process in its VM.
ALTER TABLE runs ADD COLUMN main boolean NOT NULL DEFAULT false;
