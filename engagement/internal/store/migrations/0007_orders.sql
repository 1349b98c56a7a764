-- +goose Up

-- When a server last stood by the database, so that the next can tell an outage
-- or a restore. It has one row, once a server has started.
CREATE TABLE watch (
    sole     boolean PRIMARY KEY DEFAULT true CHECK (sole),
    seen     timestamptz NOT NULL,
    -- When the Postgres of that time had started.
    postgres timestamptz NOT NULL,
    -- The transaction that wrote the row. In a restored copy, xmin is another.
    writer   bigint NOT NULL,
    -- A server has met a full disk. It has a fixed size, so that setting it needs no room.
    was_full boolean NOT NULL DEFAULT false
);

-- The ID of the token or the account that made a token. For older ones only its
-- name is on record, which counts where just one of that person's had it.
ALTER TABLE tokens ADD COLUMN issuer text NOT NULL DEFAULT '';
UPDATE tokens t SET issuer = coalesce((
    SELECT min(id) FROM (SELECT id, name, person, created FROM tokens UNION ALL SELECT id, name, person, created FROM users) maker
    WHERE maker.name = t.created_by AND maker.person = t.person AND maker.created < t.created HAVING count(*) = 1), '');
CREATE INDEX ON tokens (issuer);

ALTER TABLE approvals ADD COLUMN ended_by text NOT NULL DEFAULT '';
UPDATE approvals a SET ended_by = e.actor FROM events e WHERE e.kind = 'approval.revoked' AND e.subject = a.id AND e.actor IS NOT NULL;

CREATE INDEX queries_exclusions ON queries (engagement_id) WHERE exclusion;
