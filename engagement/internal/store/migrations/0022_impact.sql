-- +goose Up

-- Empty for the runs that were not judged.
ALTER TABLE runs ADD COLUMN impact text NOT NULL DEFAULT '';
