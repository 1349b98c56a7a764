-- +goose Up

-- A log's ID is its engagement's, or 'server'.
CREATE TABLE logs (
    id   text PRIMARY KEY,
    size bigint NOT NULL
);

-- An entry's hash is taken as it is appended, and the tree over the hashes only
-- when a checkpoint is wanted: edge is that tree's right edge at this size.
CREATE TABLE log_heads (
    log  text PRIMARY KEY,
    size bigint NOT NULL,
    edge bytea NOT NULL
);

-- data is json and not jsonb, so that it reads back byte for byte. A purge
-- leaves only the number and the hash.
CREATE TABLE events (
    log      text NOT NULL REFERENCES logs,
    number   bigint NOT NULL,
    hash     bytea NOT NULL,
    at       timestamptz NOT NULL,
    kind     text NOT NULL,
    actor    text NOT NULL,
    subject  text NOT NULL,
    data     json,
    attached json,
    salt     bytea,
    PRIMARY KEY (log, number)
);
CREATE INDEX events_about ON events (log, kind, subject) WHERE kind <> 'traffic';
CREATE INDEX events_listed ON events (log, number) WHERE kind <> 'traffic';

-- Flows and queries are only ever appended, by COPY. They have no foreign
-- keys, whose checks would cost more than the rows. A row's n is the number of
-- the entry that vouches for it, times 2^20, plus its place in the batch.
CREATE TABLE flows (
    n             bigint NOT NULL,
    engagement_id text NOT NULL,
    vm            text NOT NULL,
    batch         bigint NOT NULL,
    run           text NOT NULL,
    actor         text NOT NULL,
    first         timestamptz NOT NULL,
    last          timestamptz NOT NULL,
    protocol      text NOT NULL,
    address       inet,
    port          integer NOT NULL,
    name          text NOT NULL,
    guest_address inet,
    guest_port    integer NOT NULL,
    nat_address   inet,
    nat_port      integer NOT NULL,
    origin        text NOT NULL,
    summary       boolean NOT NULL,
    verdict       text NOT NULL,
    code          text NOT NULL,
    line          integer NOT NULL,
    reason        text NOT NULL,
    revision      integer NOT NULL,
    packets       bigint NOT NULL,
    bytes         bigint NOT NULL,
    reply_packets bigint NOT NULL,
    reply_bytes   bigint NOT NULL,
    PRIMARY KEY (engagement_id, n)
);
CREATE INDEX flows_refused ON flows (vm, last) WHERE verdict <> 'allowed';

-- What each batch of flows holds, so that a search opens only the batches that
-- can match. An index on flows itself would cost every row of every COPY.
CREATE TABLE flow_batches (
    engagement_id text NOT NULL,
    first_n       bigint NOT NULL,
    last_n        bigint NOT NULL,
    vm            text NOT NULL,
    during        tstzrange NOT NULL,
    runs          text[] NOT NULL,
    verdicts      text[] NOT NULL,
    -- These are of both ends, as the target saw them.
    addresses     inet[] NOT NULL,
    ports         integer[] NOT NULL,
    -- Set if flow_sums holds its flows.
    summed        boolean NOT NULL DEFAULT false,
    -- Set once the table tried holds its flows.
    folded        boolean NOT NULL DEFAULT false,
    PRIMARY KEY (engagement_id, last_n)
);
CREATE INDEX ON flow_batches USING gist (during);
CREATE INDEX flow_batches_fresh ON flow_batches (engagement_id, last_n) WHERE NOT folded;

-- A batch's flows summed by their addresses, so that a search need not open a
-- batch that lies wholly in its period. n is that of the first of them.
CREATE TABLE flow_sums (
    n             bigint NOT NULL,
    engagement_id text NOT NULL,
    run           text NOT NULL,
    verdict       text NOT NULL,
    address       inet,
    nat_address   inet,
    first         timestamptz NOT NULL,
    last          timestamptz NOT NULL,
    flows         bigint NOT NULL,
    packets       bigint NOT NULL,
    PRIMARY KEY (engagement_id, n)
);

-- The ports that were tried on each address or name, for coverage. runs holds
-- the run that sent the flows, or else all that were going on in their VM.
CREATE TABLE tried (
    engagement_id text NOT NULL,
    runs          text[] NOT NULL,
    host          text NOT NULL,
    protocol      text NOT NULL,
    verdict       text NOT NULL,
    answered      boolean NOT NULL,
    ports         int4multirange NOT NULL,
    -- The hash of ports, by which hosts that were tried alike are summed up once.
    digest        bytea NOT NULL
);
CREATE INDEX ON tried (engagement_id, host);

-- Packets by the second and by the minute; grain is 1 or 60.
CREATE TABLE flow_totals (
    engagement_id text NOT NULL,
    grain         integer NOT NULL,
    second        bigint NOT NULL,
    allowed       bigint NOT NULL,
    blocked       bigint NOT NULL,
    throttled     bigint NOT NULL,
    shut          bigint NOT NULL,
    PRIMARY KEY (engagement_id, grain, second)
) WITH (fillfactor = 80);

CREATE TABLE queries (
    n             bigint NOT NULL,
    engagement_id text NOT NULL,
    vm            text NOT NULL,
    batch         bigint NOT NULL,
    run           text NOT NULL,
    at            timestamptz NOT NULL,
    name          text NOT NULL,
    type          text NOT NULL,
    verdict       text NOT NULL,
    line          integer NOT NULL,
    reason        text NOT NULL,
    revision      integer NOT NULL,
    result        text NOT NULL,
    answers       inet[],
    withheld      inet[],
    exclusion     boolean NOT NULL,
    count         bigint NOT NULL,
    PRIMARY KEY (engagement_id, n)
);
CREATE INDEX queries_refused ON queries (vm, at) WHERE verdict <> 'allowed';
