-- +goose Up

ALTER TABLE flows ADD server_name text NOT NULL DEFAULT '', ADD router_replies bigint NOT NULL DEFAULT 0;

-- Before version 15, range_agg takes ranges and no multiranges.
CREATE AGGREGATE port_union (int4multirange) (SFUNC = multirange_union, STYPE = int4multirange, INITCOND = '{}');

-- The table tried is made from the flows, so it is made again by the new rules.
-- senders holds the run that sent the flows, or else all that were going on in
-- their VM, or else the VM. A fate is left, stopped or blocked.
DELETE FROM tried;
UPDATE flow_batches SET folded = false WHERE folded;
ALTER TABLE tried RENAME runs TO senders;
ALTER TABLE tried RENAME verdict TO fate;
ALTER TABLE tried ADD server_name text NOT NULL;

CREATE INDEX flows_blocked ON flows (engagement_id, n) WHERE verdict = 'blocked';
CREATE INDEX queries_blocked ON queries (engagement_id, n) WHERE verdict = 'blocked';
CREATE INDEX proxy_requests_blocked ON proxy_requests (engagement_id, n) WHERE verdict = 'blocked';

-- The last batch that a VM's worker has, for a VM that was ever behind with its
-- evidence, and since when it has been. It is apart from vms, so that a beat
-- never waits for a batch that is being stored.
CREATE TABLE backlogs (
    vm            text PRIMARY KEY,
    engagement_id text NOT NULL,
    spooled       bigint NOT NULL,
    since         timestamptz NOT NULL
);

ALTER TABLE events ADD actor_id text NOT NULL DEFAULT '';
