-- +goose Up

-- A name stands for one living VM of an engagement.
ALTER TABLE vms ADD COLUMN name text NOT NULL DEFAULT '';
CREATE UNIQUE INDEX vms_name ON vms (name, engagement_id) WHERE name <> '' AND ended IS NULL;

-- A shell has no timeout of its own, and its owner can enter it again.
ALTER TABLE runs ADD COLUMN shell boolean NOT NULL DEFAULT false;
