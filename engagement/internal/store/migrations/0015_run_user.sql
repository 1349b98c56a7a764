-- +goose Up

-- Whom a command runs as in its guest. Empty is root.
ALTER TABLE runs ADD COLUMN "user" text NOT NULL DEFAULT '';
