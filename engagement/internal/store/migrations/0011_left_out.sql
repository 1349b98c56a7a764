-- +goose Up

-- What was in a run's output folder and is not among its artifacts.
ALTER TABLE runs ADD COLUMN left_out jsonb;
