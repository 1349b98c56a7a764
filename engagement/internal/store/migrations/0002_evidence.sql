-- +goose Up

-- A log's ID is its engagement's, or 'server'.
CREATE TABLE logs (
    id   text PRIMARY KEY,
    size bigint NOT NULL
);

-- data is json and not jsonb, so that it reads back byte for byte.
CREATE TABLE events (
    log     text NOT NULL REFERENCES logs,
    number  bigint NOT NULL,
    at      timestamptz NOT NULL,
    kind    text NOT NULL,
    actor   text NOT NULL,
    subject text NOT NULL,
    data    json,
    PRIMARY KEY (log, number)
);

-- Flows and queries are only ever appended, by COPY. They have no foreign
-- keys, whose checks would cost more than the rows.
CREATE TABLE flows (
    n             bigint GENERATED ALWAYS AS IDENTITY,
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

CREATE TABLE queries (
    n             bigint GENERATED ALWAYS AS IDENTITY,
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
