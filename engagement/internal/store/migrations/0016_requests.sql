-- +goose Up
-- Requests are recorded for every web target, and not only behind the proxy.
ALTER TABLE proxy_requests
    ADD COLUMN via        text NOT NULL DEFAULT '',
    ADD COLUMN service    boolean NOT NULL DEFAULT false,
    ADD COLUMN identified boolean NOT NULL DEFAULT false,
    ADD COLUMN size       bigint NOT NULL DEFAULT 0,
    ADD COLUMN micros     bigint NOT NULL DEFAULT 0,
    ADD COLUMN unfinished boolean NOT NULL DEFAULT false,
    ADD COLUMN sent       text NOT NULL DEFAULT '',
    ADD COLUMN answer     text NOT NULL DEFAULT '';
CREATE INDEX proxy_requests_at ON proxy_requests (engagement_id, at);

ALTER TABLE vms ADD COLUMN read_tls boolean NOT NULL DEFAULT false;
ALTER TABLE keyrings ADD COLUMN service_bytes bigint NOT NULL DEFAULT 0;
