-- +goose Up

ALTER TABLE grants ADD COLUMN idle boolean NOT NULL DEFAULT false;
