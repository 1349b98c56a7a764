-- +goose Up

ALTER TABLE users
    -- The key of the account's second factor, sealed with the server's key.
    ADD COLUMN code_key    bytea,
    -- The time step of the last code that was taken. No code up to it is taken again.
    ADD COLUMN code_step   bigint  NOT NULL DEFAULT 0,
    -- Wrong codes in a row that came with the right password.
    ADD COLUMN wrong_codes integer NOT NULL DEFAULT 0;

-- The address from which a session was opened.
ALTER TABLE sessions ADD COLUMN source text NOT NULL DEFAULT '';
