SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.approvals (
    n bigint NOT NULL,
    id text NOT NULL,
    engagement_id text,
    engagement text NOT NULL,
    kind text NOT NULL,
    summary text NOT NULL,
    target text NOT NULL,
    listener jsonb,
    scope text NOT NULL,
    reason text NOT NULL,
    requested timestamp with time zone NOT NULL,
    requested_by text NOT NULL,
    actor_id text NOT NULL,
    person text NOT NULL,
    state text NOT NULL,
    ttl_seconds double precision NOT NULL,
    expires timestamp with time zone NOT NULL,
    decided timestamp with time zone,
    decided_by text DEFAULT ''::text NOT NULL,
    own boolean DEFAULT false NOT NULL,
    note text DEFAULT ''::text NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL
);
ALTER TABLE public.approvals ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.approvals_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.blobs (
    engagement_id text NOT NULL,
    id text NOT NULL,
    part integer NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.chunks (
    run text NOT NULL,
    number integer NOT NULL,
    stream text NOT NULL,
    "offset" bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.cleanups (
    n bigint NOT NULL,
    id text NOT NULL,
    engagement_id text NOT NULL,
    target text NOT NULL,
    change text NOT NULL,
    undo text NOT NULL,
    run text NOT NULL,
    actor text NOT NULL,
    created timestamp with time zone NOT NULL,
    done timestamp with time zone,
    done_by text DEFAULT ''::text NOT NULL,
    note text DEFAULT ''::text NOT NULL
);
ALTER TABLE public.cleanups ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.cleanups_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.deliveries (
    webhook text NOT NULL,
    log text NOT NULL,
    number bigint DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    due timestamp with time zone NOT NULL
);
CREATE TABLE public.engagements (
    n bigint NOT NULL,
    id text NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    state_reason text DEFAULT ''::text NOT NULL,
    revision integer NOT NULL,
    epoch bigint DEFAULT 1 NOT NULL,
    started timestamp with time zone NOT NULL,
    started_by text NOT NULL,
    bytes_sent bigint DEFAULT 0 NOT NULL
);
ALTER TABLE public.engagements ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.engagements_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.events (
    log text NOT NULL,
    number bigint NOT NULL,
    hash bytea NOT NULL,
    at timestamp with time zone NOT NULL,
    kind text NOT NULL,
    actor text NOT NULL,
    subject text NOT NULL,
    data json,
    attached json,
    salt bytea
);
CREATE TABLE public.findings (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    key text NOT NULL,
    address inet,
    hostname text NOT NULL,
    doc jsonb NOT NULL,
    run text NOT NULL,
    first_seen timestamp with time zone NOT NULL,
    last_seen timestamp with time zone NOT NULL,
    out_of_scope boolean NOT NULL,
    id text NOT NULL,
    title text NOT NULL,
    search text NOT NULL,
    severity text NOT NULL,
    rated boolean DEFAULT false NOT NULL,
    status text DEFAULT 'open'::text NOT NULL,
    added_by text NOT NULL,
    citations jsonb
);
ALTER TABLE public.findings ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.findings_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.flow_batches (
    engagement_id text NOT NULL,
    first_n bigint NOT NULL,
    last_n bigint NOT NULL,
    vm text NOT NULL,
    during tstzrange NOT NULL,
    runs text[] NOT NULL,
    verdicts text[] NOT NULL,
    addresses inet[] NOT NULL,
    ports integer[] NOT NULL,
    summed boolean DEFAULT false NOT NULL,
    folded boolean DEFAULT false NOT NULL
);
CREATE TABLE public.flow_sums (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    run text NOT NULL,
    verdict text NOT NULL,
    address inet,
    nat_address inet,
    first timestamp with time zone NOT NULL,
    last timestamp with time zone NOT NULL,
    flows bigint NOT NULL,
    packets bigint NOT NULL
);
CREATE TABLE public.flow_totals (
    engagement_id text NOT NULL,
    grain integer NOT NULL,
    second bigint NOT NULL,
    allowed bigint NOT NULL,
    blocked bigint NOT NULL,
    throttled bigint NOT NULL,
    shut bigint NOT NULL
)
WITH (fillfactor='80');
CREATE TABLE public.flows (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    vm text NOT NULL,
    batch bigint NOT NULL,
    run text NOT NULL,
    actor text NOT NULL,
    first timestamp with time zone NOT NULL,
    last timestamp with time zone NOT NULL,
    protocol text NOT NULL,
    address inet,
    port integer NOT NULL,
    name text NOT NULL,
    guest_address inet,
    guest_port integer NOT NULL,
    nat_address inet,
    nat_port integer NOT NULL,
    origin text NOT NULL,
    summary boolean NOT NULL,
    verdict text NOT NULL,
    code text NOT NULL,
    line integer NOT NULL,
    reason text NOT NULL,
    revision integer NOT NULL,
    packets bigint NOT NULL,
    bytes bigint NOT NULL,
    reply_packets bigint NOT NULL,
    reply_bytes bigint NOT NULL
);
CREATE SEQUENCE public.grant_serials
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.grants (
    engagement_id text NOT NULL,
    worker text NOT NULL,
    expires timestamp with time zone NOT NULL,
    share integer NOT NULL,
    held integer NOT NULL,
    lowered bigint NOT NULL,
    confirmed_epoch bigint NOT NULL,
    confirmed timestamp with time zone NOT NULL
);
CREATE TABLE public.hosts (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    key text NOT NULL,
    address inet,
    hostname text NOT NULL,
    doc jsonb NOT NULL,
    run text NOT NULL,
    first_seen timestamp with time zone NOT NULL,
    last_seen timestamp with time zone NOT NULL,
    out_of_scope boolean NOT NULL
);
ALTER TABLE public.hosts ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.hosts_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.issued_secrets (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    vm text NOT NULL,
    run text NOT NULL,
    key text NOT NULL,
    secret bigint NOT NULL,
    brokered boolean NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE public.issued_secrets ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.issued_secrets_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.keyrings (
    engagement_id text NOT NULL,
    sealed bytea NOT NULL,
    changes bigint DEFAULT 0 NOT NULL,
    tool_bytes bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.log_heads (
    log text NOT NULL,
    size bigint NOT NULL,
    edge bytea NOT NULL
);
CREATE TABLE public.logs (
    id text NOT NULL,
    size bigint NOT NULL
);
CREATE TABLE public.marks (
    engagement_id text NOT NULL,
    node text NOT NULL,
    note text,
    outcome text
);
CREATE TABLE public.proxy_requests (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    vm text NOT NULL,
    batch bigint NOT NULL,
    run text NOT NULL,
    at timestamp with time zone NOT NULL,
    name text NOT NULL,
    port integer NOT NULL,
    tls boolean NOT NULL,
    method text NOT NULL,
    path text NOT NULL,
    abridged boolean NOT NULL,
    address inet,
    status integer NOT NULL,
    tool_source boolean NOT NULL,
    replayed boolean NOT NULL,
    secrets text[],
    verdict text NOT NULL,
    code text NOT NULL,
    line integer NOT NULL,
    reason text NOT NULL,
    revision integer NOT NULL,
    count bigint NOT NULL
);
CREATE TABLE public.queries (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    vm text NOT NULL,
    batch bigint NOT NULL,
    run text NOT NULL,
    at timestamp with time zone NOT NULL,
    name text NOT NULL,
    type text NOT NULL,
    verdict text NOT NULL,
    line integer NOT NULL,
    reason text NOT NULL,
    revision integer NOT NULL,
    result text NOT NULL,
    answers inet[],
    withheld inet[],
    exclusion boolean NOT NULL,
    count bigint NOT NULL
);
CREATE TABLE public.requests (
    id bytea NOT NULL,
    request bytea NOT NULL,
    created timestamp with time zone NOT NULL,
    attempt text NOT NULL,
    alive timestamp with time zone NOT NULL,
    acted boolean DEFAULT false NOT NULL,
    answer bytea
);
CREATE TABLE public.revisions (
    engagement_id text NOT NULL,
    number integer NOT NULL,
    created timestamp with time zone NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    doc jsonb NOT NULL
);
CREATE TABLE public.runs (
    n bigint NOT NULL,
    id text NOT NULL,
    engagement_id text NOT NULL,
    vm text NOT NULL,
    argv text[] NOT NULL,
    env jsonb,
    secrets text[],
    dir text NOT NULL,
    timeout_seconds double precision NOT NULL,
    stdin boolean NOT NULL,
    terminal jsonb,
    pcap_bytes bigint DEFAULT 0 NOT NULL,
    files jsonb,
    continues text NOT NULL,
    labels jsonb,
    actor text NOT NULL,
    actor_id text NOT NULL,
    reason text NOT NULL,
    step text NOT NULL,
    created timestamp with time zone NOT NULL,
    state text DEFAULT 'queued'::text NOT NULL,
    state_reason text DEFAULT ''::text NOT NULL,
    offered timestamp with time zone,
    nonce text DEFAULT ''::text NOT NULL,
    tick bigint DEFAULT 0 NOT NULL,
    ending text DEFAULT ''::text NOT NULL,
    revision integer DEFAULT 0 NOT NULL,
    started timestamp with time zone,
    ended timestamp with time zone,
    exit_code integer,
    conditions text[] DEFAULT '{}'::text[] NOT NULL,
    chunks integer DEFAULT 0 NOT NULL,
    stdout_bytes bigint DEFAULT 0 NOT NULL,
    stderr_bytes bigint DEFAULT 0 NOT NULL,
    stdout_hash bytea,
    stderr_hash bytea,
    artifacts jsonb DEFAULT '[]'::jsonb NOT NULL
);
ALTER TABLE public.runs ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.runs_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.schema_versions (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.schema_versions ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.schema_versions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.secrets (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    key text NOT NULL,
    minter text NOT NULL,
    hosts text[],
    header text NOT NULL,
    actor text NOT NULL,
    created timestamp with time zone NOT NULL,
    expires timestamp with time zone NOT NULL,
    sealed bytea
);
ALTER TABLE public.secrets ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.secrets_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.services (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    key text NOT NULL,
    address inet,
    hostname text NOT NULL,
    doc jsonb NOT NULL,
    run text NOT NULL,
    first_seen timestamp with time zone NOT NULL,
    last_seen timestamp with time zone NOT NULL,
    out_of_scope boolean NOT NULL
);
ALTER TABLE public.services ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.services_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.sessions (
    id text NOT NULL,
    hash bytea NOT NULL,
    link boolean NOT NULL,
    user_id text,
    token_hash bytea,
    leads_to text NOT NULL,
    expires timestamp with time zone NOT NULL,
    CONSTRAINT sessions_check CHECK (((user_id IS NULL) <> (token_hash IS NULL)))
);
CREATE TABLE public.sightings (
    engagement_id text NOT NULL,
    key text NOT NULL,
    source text NOT NULL
);
CREATE TABLE public.sign_in_attempts (
    name bytea NOT NULL,
    source text NOT NULL,
    at timestamp with time zone NOT NULL
);
CREATE TABLE public.snapshots (
    n bigint NOT NULL,
    id text NOT NULL,
    engagement_id text NOT NULL,
    vm text NOT NULL,
    state text NOT NULL,
    actor text NOT NULL,
    note text NOT NULL,
    created timestamp with time zone NOT NULL,
    worker text NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    running text[],
    held_secret boolean DEFAULT false NOT NULL,
    recorded boolean DEFAULT false NOT NULL
);
ALTER TABLE public.snapshots ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.snapshots_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.sources (
    n bigint NOT NULL,
    id text NOT NULL,
    engagement_id text NOT NULL,
    blob text NOT NULL,
    run text NOT NULL,
    name text NOT NULL,
    size bigint NOT NULL,
    sha256 text NOT NULL,
    actor text NOT NULL,
    created timestamp with time zone NOT NULL,
    outcome jsonb
);
ALTER TABLE public.sources ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.sources_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tokens (
    n bigint NOT NULL,
    id text NOT NULL,
    hash bytea NOT NULL,
    name text NOT NULL,
    person text NOT NULL,
    role text NOT NULL,
    engagement_id text,
    budget jsonb NOT NULL,
    created timestamp with time zone NOT NULL,
    created_by text NOT NULL,
    expires timestamp with time zone NOT NULL,
    revoked timestamp with time zone
);
ALTER TABLE public.tokens ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tokens_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.triages (
    n bigint NOT NULL,
    engagement_id text NOT NULL,
    finding text NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    status text NOT NULL,
    severity text NOT NULL,
    note text NOT NULL,
    citations jsonb
);
ALTER TABLE public.triages ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.triages_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tried (
    engagement_id text NOT NULL,
    runs text[] NOT NULL,
    host text NOT NULL,
    protocol text NOT NULL,
    verdict text NOT NULL,
    answered boolean NOT NULL,
    ports int4multirange NOT NULL,
    digest bytea NOT NULL
);
CREATE TABLE public.user_roles (
    user_id text NOT NULL,
    engagement_id text NOT NULL,
    role text NOT NULL
);
CREATE TABLE public.users (
    n bigint NOT NULL,
    id text NOT NULL,
    name text NOT NULL,
    sign_in text NOT NULL,
    password text NOT NULL,
    identity text,
    person text NOT NULL,
    role text NOT NULL,
    disabled boolean NOT NULL,
    created timestamp with time zone NOT NULL,
    created_by text NOT NULL,
    signed_in timestamp with time zone
);
ALTER TABLE public.users ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.users_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.vms (
    n bigint NOT NULL,
    id text NOT NULL,
    engagement_id text NOT NULL,
    toolkit text NOT NULL,
    snapshot text NOT NULL,
    memory_mib integer NOT NULL,
    cpus integer NOT NULL,
    disk_mib integer NOT NULL,
    scope text NOT NULL,
    secrets text[],
    record boolean DEFAULT false NOT NULL,
    replay boolean DEFAULT false NOT NULL,
    kept boolean NOT NULL,
    planned boolean NOT NULL,
    ttl interval NOT NULL,
    labels jsonb,
    actor text NOT NULL,
    actor_id text NOT NULL,
    created timestamp with time zone NOT NULL,
    state text DEFAULT 'queued'::text NOT NULL,
    state_reason text DEFAULT ''::text NOT NULL,
    worker text DEFAULT ''::text NOT NULL,
    offered timestamp with time zone,
    nonce text DEFAULT ''::text NOT NULL,
    tick bigint DEFAULT 0 NOT NULL,
    ending text DEFAULT ''::text NOT NULL,
    started timestamp with time zone,
    expires timestamp with time zone,
    ended timestamp with time zone,
    platform jsonb,
    batch bigint DEFAULT 0 NOT NULL,
    counters jsonb DEFAULT '{}'::jsonb NOT NULL,
    recorded jsonb DEFAULT '{}'::jsonb NOT NULL,
    unaccounted bigint DEFAULT 0 NOT NULL,
    lost_batches bigint DEFAULT 0 NOT NULL,
    sealed boolean DEFAULT false NOT NULL
);
ALTER TABLE public.vms ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.vms_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.webhooks (
    id text NOT NULL
);
CREATE TABLE public.workers (
    name text NOT NULL,
    hash bytea NOT NULL,
    offer jsonb DEFAULT '{}'::jsonb NOT NULL,
    draining boolean DEFAULT false NOT NULL,
    leaving boolean DEFAULT false NOT NULL,
    last_seen timestamp with time zone
);
INSERT INTO public.approvals OVERRIDING SYSTEM VALUE VALUES (1, 'apr-nkqubzpj632t', 'eng-kzixm4u7765m', 'done', 'target', 'open 198.51.100.4', '198.51.100.4', NULL, '', 'it is next', '2026-12-25 12:06:33.357639+00', 'owner', 'owner', '', 'revoked', 3600, '2026-12-25 12:06:33.487193+00', '2026-12-25 12:06:33.369052+00', 'owner', true, 'the engagement was closed', 3);
INSERT INTO public.blobs VALUES ('eng-kzixm4u7765m', 'sha256/6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407', 0, '\x6e616d653a20646f6e650a617574686f72697a6174696f6e3a207b636c69656e743a204578616d706c6520436f72702c207265666572656e63653a20534f572d3131347d0a746172676574733a0a20202d203230332e302e3131332e302f32340a20202d20323030313a6462383a353a3a2f36340a20202d206170702e6578616d706c652e636f6d0a6578636c7564653a205b3230332e302e3131332e395d0a');
INSERT INTO public.blobs VALUES ('eng-kzixm4u7765m', 'sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f', 0, '\x6e616d653a20646f6e650a617574686f72697a6174696f6e3a207b636c69656e743a204578616d706c6520436f72702c207265666572656e63653a20534f572d3131347d0a746172676574733a0a20202d203230332e302e3131332e302f32340a20202d20323030313a6462383a353a3a2f36340a20202d206170702e6578616d706c652e636f6d0a20202d207b686f73743a203139382e35312e3130302e342c20617070726f76616c3a20747275657d0a6578636c7564653a205b3230332e302e3131332e395d0a');
INSERT INTO public.blobs VALUES ('eng-kzixm4u7765m', 'run-7vt5c3aolt7m/out/0', 0, '\x3c3f786d6c2076657273696f6e3d22312e302220656e636f64696e673d225554462d38223f3e0a3c21444f4354595045206e6d617072756e3e0a3c6e6d617072756e207363616e6e65723d226e6d61702220617267733d226e6d6170202d7356202d7343202d6f58202d206170702e6578616d706c652e636f6d203139322e302e322e382d3130222073746172743d2231373938373631363030222076657273696f6e3d22372e39332220786d6c6f757470757476657273696f6e3d22312e3035223e0a3c7363616e696e666f20747970653d2273796e222070726f746f636f6c3d2274637022206e756d73657276696365733d2231303235222073657276696365733d22312d313032342c38343433222f3e0a3c7363616e696e666f20747970653d22756470222070726f746f636f6c3d2275647022206e756d73657276696365733d2232222073657276696365733d2235332c313631222f3e0a3c686f737468696e743e3c7374617475732073746174653d2275702220726561736f6e3d226172702d726573706f6e7365222f3e3c6164647265737320616464723d223139322e302e322e37222061646472747970653d2269707634222f3e3c2f686f737468696e743e0a3c686f737420737461727474696d653d22313739383736313630302220656e6474696d653d2231373938373631363630223e3c7374617475732073746174653d2275702220726561736f6e3d226172702d726573706f6e73652220726561736f6e5f74746c3d2230222f3e0a3c6164647265737320616464723d2230323a30303a30303a30303a30303a3037222061646472747970653d226d6163222076656e646f723d22536f6369c3a974c3a92054657374222f3e0a3c6164647265737320616464723d223139322e302e322e37222061646472747970653d2269707634222f3e0a3c686f73746e616d65733e3c686f73746e616d65206e616d653d22726576372e6578616d706c652e6e65742220747970653d22505452222f3e3c686f73746e616d65206e616d653d224170702e4578616d706c652e636f6d2e2220747970653d2275736572222f3e3c2f686f73746e616d65733e0a3c706f7274733e3c6578747261706f7274732073746174653d22636c6f7365642220636f756e743d2231303232222f3e0a3c706f72742070726f746f636f6c3d227463702220706f727469643d223231223e3c73746174652073746174653d226f70656e2220726561736f6e3d2273796e2d61636b2220726561736f6e5f74746c3d223634222f3e3c73657276696365206e616d653d22667470222070726f647563743d22436166c3a920465450222076657273696f6e3d22312e3222206d6574686f643d2270726f6265642220636f6e663d223130222f3e3c7363726970742069643d226674702d616e6f6e22206f75747075743d22416e6f6e796d6f757320465450206c6f67696e20616c6c6f776564202846545020636f64652032333029222f3e3c2f706f72743e0a3c706f72742070726f746f636f6c3d227463702220706f727469643d223232223e3c73746174652073746174653d226f70656e2220726561736f6e3d2273796e2d61636b2220726561736f6e5f74746c3d223634222f3e3c73657276696365206e616d653d22737368222070726f647563743d226578616d706c6564222076657273696f6e3d22372e3422206d6574686f643d2270726f6265642220636f6e663d223130223e3c6370653e6370653a2f613a6578616d706c653a6578616d706c65643a372e343c2f6370653e3c2f736572766963653e3c7363726970742069643d2276756c6e65727322206f75747075743d22262378613b20206370653a2f613a6578616d706c653a6578616d706c65643a372e343a20262378613b202020204356452d323039392d3030303120392e38223e3c7461626c65206b65793d226370653a2f613a6578616d706c653a6578616d706c65643a372e34223e0a3c7461626c653e3c656c656d206b65793d226964223e4356452d323039392d303030313c2f656c656d3e3c656c656d206b65793d2263767373223e392e383c2f656c656d3e3c656c656d206b65793d2274797065223e6376653c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d226964223e4144562d31373c2f656c656d3e3c656c656d206b65793d2263767373223e332e393c2f656c656d3e3c656c656d206b65793d2274797065223e76656e646f723c2f656c656d3e3c2f7461626c653e0a3c2f7461626c653e3c2f7363726970743e3c7363726970742069643d227373682d686f73746b657922206f75747075743d2274776f206b657973223e0a3c7461626c653e3c656c656d206b65793d2274797065223e7373682d7273613c2f656c656d3e3c656c656d206b65793d2262697473223e3736383c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d2274797065223e7373682d656432353531393c2f656c656d3e3c656c656d206b65793d2262697473223e3235363c2f656c656d3e3c2f7461626c653e0a3c2f7363726970743e3c2f706f72743e0a3c706f72742070726f746f636f6c3d227463702220706f727469643d2238343433223e3c73746174652073746174653d226f70656e2220726561736f6e3d2273796e2d61636b2220726561736f6e5f74746c3d223634222f3e3c73657276696365206e616d653d2268747470222074756e6e656c3d2273736c22206d6574686f643d2270726f6265642220636f6e663d223130222f3e3c7363726970742069643d2273736c2d6365727422206f75747075743d225375626a6563743a20636f6d6d6f6e4e616d653d6170706c69616e6365223e0a3c7461626c65206b65793d227375626a656374223e3c656c656d206b65793d22636f6d6d6f6e4e616d65223e6170706c69616e63653c2f656c656d3e3c2f7461626c653e0a3c7461626c65206b65793d22697373756572223e3c656c656d206b65793d22636f6d6d6f6e4e616d65223e6170706c69616e63653c2f656c656d3e3c2f7461626c653e0a3c7461626c65206b65793d227075626b6579223e3c656c656d206b65793d2274797065223e65633c2f656c656d3e3c656c656d206b65793d2262697473223e3235363c2f656c656d3e3c2f7461626c653e0a3c656c656d206b65793d227369675f616c676f223e65636473612d776974682d534841313c2f656c656d3e0a3c7461626c65206b65793d2276616c6964697479223e3c656c656d206b65793d226e6f744265666f7265223e323032302d30312d30315430303a30303a30303c2f656c656d3e3c656c656d206b65793d226e6f744166746572223e323032362d31322d33315432333a35393a35393c2f656c656d3e3c2f7461626c653e0a3c2f7363726970743e3c7363726970742069643d2273736c2d656e756d2d6369706865727322206f75747075743d226c6561737420737472656e6774683a2046223e3c7461626c65206b65793d2253534c7633223e3c7461626c65206b65793d2263697068657273223e0a3c7461626c653e3c656c656d206b65793d226e616d65223e544c535f44485f616e6f6e5f574954485f4145535f3132385f4342435f5348413c2f656c656d3e3c656c656d206b65793d22737472656e677468223e463c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d226e616d65223e544c535f4448455f5253415f574954485f4145535f3132385f4342435f5348413c2f656c656d3e3c656c656d206b65793d226b65785f696e666f223e646820313032343c2f656c656d3e3c656c656d206b65793d22737472656e677468223e413c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d226e616d65223e544c535f4448455f5253415f574954485f4145535f3235365f4342435f5348413c2f656c656d3e3c656c656d206b65793d226b65785f696e666f223e646820323034383c2f656c656d3e3c656c656d206b65793d22737472656e677468223e413c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d226e616d65223e544c535f5253415f574954485f4145535f3132385f4342435f5348413c2f656c656d3e3c656c656d206b65793d226b65785f696e666f223e727361203531323c2f656c656d3e3c656c656d206b65793d22737472656e677468223e433c2f656c656d3e3c2f7461626c653e0a3c2f7461626c653e3c2f7461626c653e3c2f7363726970743e3c7363726970742069643d22687474702d67697422206f75747075743d224552524f523a2053637269707420657865637574696f6e206661696c65642028757365202d6420746f20646562756729222f3e3c2f706f72743e0a3c706f72742070726f746f636f6c3d227564702220706f727469643d223533223e3c73746174652073746174653d226f70656e2220726561736f6e3d227564702d726573706f6e73652220726561736f6e5f74746c3d223634222f3e3c73657276696365206e616d653d22646f6d61696e22206d6574686f643d227461626c652220636f6e663d2233222f3e3c2f706f72743e0a3c706f72742070726f746f636f6c3d227564702220706f727469643d22313631223e3c73746174652073746174653d226f70656e7c66696c74657265642220726561736f6e3d226e6f2d726573706f6e73652220726561736f6e5f74746c3d2230222f3e3c2f706f72743e0a3c2f706f7274733e0a3c686f73747363726970743e3c7363726970742069643d22736d622d76756c6e2d6578616d706c6522206f75747075743d22262378613b202056554c4e455241424c453a262378613b2020466c617720266c743b6f6e652667743b262378613b2020202053746174653a2056554c4e455241424c45262378613b202020205269736b20666163746f723a2048494748262378613b2020466c61772074776f262378613b2020202053746174653a204c494b454c592056554c4e455241424c45262378613b202020205269736b20666163746f723a204869676820204356535376323a20322e3620284c4f5729223e0a3c7461626c65206b65793d224356452d323039392d30303032223e3c656c656d206b65793d227469746c65223e466c617720266c743b6f6e652667743b3c2f656c656d3e3c656c656d206b65793d227374617465223e56554c4e455241424c453c2f656c656d3e3c7461626c65206b65793d2272656673223e3c656c656d3e68747470733a2f2f6578616d706c652e636f6d2f613f623d3126616d703b633d323c2f656c656d3e3c656c656d3e6a6176617363726970743a766f69642830293c2f656c656d3e3c2f7461626c653e3c2f7461626c653e0a3c7461626c65206b65793d224e4d41502d32223e3c656c656d206b65793d227469746c65223e466c61772074776f3c2f656c656d3e3c656c656d206b65793d227374617465223e4c494b454c592056554c4e455241424c453c2f656c656d3e3c7461626c65206b65793d2273636f726573223e3c656c656d206b65793d22435653537632223e322e3620284c4f57293c2f656c656d3e3c2f7461626c653e3c2f7461626c653e0a3c7461626c65206b65793d224e4d41502d33223e3c656c656d206b65793d227469746c65223e466c61772074687265653c2f656c656d3e3c656c656d206b65793d227374617465223e4e4f542056554c4e455241424c453c2f656c656d3e3c2f7461626c653e0a3c2f7363726970743e3c7363726970742069643d22736d62322d73656375726974792d6d6f646522206f75747075743d22262378613b20203331313a20262378613b202020204d657373616765207369676e696e6720656e61626c656420616e64207265717569726564222f3e3c2f686f73747363726970743e0a3c2f686f73743e0a3c686f73743e3c7374617475732073746174653d22646f776e2220726561736f6e3d226e6f2d726573706f6e73652220726561736f6e5f74746c3d2230222f3e3c6164647265737320616464723d223139322e302e322e38222061646472747970653d2269707634222f3e3c2f686f73743e0a3c686f73743e3c7374617475732073746174653d2275702220726561736f6e3d22757365722d7365742220726561736f6e5f74746c3d2230222f3e3c6164647265737320616464723d223139322e302e322e39222061646472747970653d2269707634222f3e3c706f7274733e3c6578747261706f7274732073746174653d2266696c74657265642220636f756e743d2231303237222f3e3c2f706f7274733e3c2f686f73743e0a3c72756e73746174733e3c66696e69736865642074696d653d22313739383736313636302220656c61707365643d2236302e30312220657869743d2273756363657373222f3e3c686f7374732075703d22322220646f776e3d22312220746f74616c3d2233222f3e3c2f72756e73746174733e0a3c2f6e6d617072756e3e0a');
INSERT INTO public.blobs VALUES ('eng-kzixm4u7765m', 'import/src-4tdsau7zvqlq', 0, '\x7b2274656d706c6174652d6964223a227765616b2d636970686572222c22696e666f223a7b226e616d65223a225469746c65206f66207765616b2d636970686572222c227365766572697479223a2268696768227d2c2274797065223a22746370222c22686f7374223a223230332e302e3131332e373a343433222c226d6174636865642d6174223a223230332e302e3131332e373a343433227d0a');
INSERT INTO public.blobs VALUES ('eng-ptx7qru4gtpo', 'sha256/cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7', 0, '\x6e616d653a206c6976650a617574686f72697a6174696f6e3a207b636c69656e743a204578616d706c6520436f72702c207265666572656e63653a20534f572d3131347d0a746172676574733a0a20202d203230332e302e3131332e302f32340a20202d20323030313a6462383a353a3a2f36340a20202d206170702e6578616d706c652e636f6d0a6578636c7564653a205b3230332e302e3131332e395d0a');
INSERT INTO public.blobs VALUES ('eng-ptx7qru4gtpo', 'sha256/37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800', 0, '\x6e63202d7a203230332e302e3131332e372024504f52540a');
INSERT INTO public.chunks VALUES ('run-7vt5c3aolt7m', 1, 'stdout', 0, '2026-12-25 12:06:33.430274+00', '\x3434332f746370206f70656e0a');
INSERT INTO public.chunks VALUES ('run-7vt5c3aolt7m', 2, 'stderr', 0, '2026-12-25 12:06:33.430287+00', '\x61207761726e696e670a');
INSERT INTO public.chunks VALUES ('run-w7ueszbmcbiw', 1, 'stdout', 0, '2026-12-25 12:06:33.62753+00', '\x6265666f72652074686520757067726164652c20');
INSERT INTO public.cleanups OVERRIDING SYSTEM VALUE VALUES (1, 'clean-fznzlchfwbqq', 'eng-kzixm4u7765m', '203.0.113.7', 'Made an account', 'Remove it', 'run-7vt5c3aolt7m', 'owner', '2026-12-25 12:06:33.482914+00', '2026-12-25 12:06:33.485687+00', 'owner', 'It is gone.');
INSERT INTO public.deliveries VALUES ('webhook', 'eng-sbxwnm62mcr4', 14, 0, '2026-12-25 12:06:34.787982+00');
INSERT INTO public.deliveries VALUES ('webhook', 'eng-ptx7qru4gtpo', 15, 0, '2026-12-25 12:06:34.787982+00');
INSERT INTO public.deliveries VALUES ('webhook', 'eng-kzixm4u7765m', 35, 0, '2026-12-25 12:06:34.787982+00');
INSERT INTO public.deliveries VALUES ('webhook', 'server', 5, 0, '2026-12-25 12:06:34.787982+00');
INSERT INTO public.engagements OVERRIDING SYSTEM VALUE VALUES (1, 'eng-kzixm4u7765m', 'done', 'closed', 'the test is over', 3, 4, '2026-12-25 12:06:33.317795+00', 'owner', 176);
INSERT INTO public.engagements OVERRIDING SYSTEM VALUE VALUES (2, 'eng-sbxwnm62mcr4', 'purged', 'purged', 'retention', 1, 2, '2026-12-25 12:06:33.493318+00', 'owner', 0);
INSERT INTO public.engagements OVERRIDING SYSTEM VALUE VALUES (3, 'eng-ptx7qru4gtpo', 'live', 'open', '', 1, 1, '2026-12-25 12:06:33.540156+00', 'owner', 44);
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 1, '\x2379cd5da1f8d791a4c4ab98bcd8f9ab76347ce0ce35dc0bda815e7667bfcada', '2026-12-25 12:06:33.317795+00', 'engagement.started', 'owner', 'eng-kzixm4u7765m', '{"name":"done"}', NULL, '\xd5eedd0a0e8fad2d500d866a1fabbb56929cf5eade102a01');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 2, '\x6f77586c36bb5f84d2f68c8ea2db5f07d348e4e27b117ce7df83911576bdc7c6', '2026-12-25 12:06:33.317795+00', 'revision.made', 'owner', 'eng-kzixm4u7765m', '{"doc":{"source":{"id":"sha256/6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407","size":160,"sha256":"6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407"}},"number":1,"reason":""}', '[{"type":"file","id":"sha256/6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407","name":"scope.yaml","size":160,"sha256":"6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407"}]', '\x932758f72a0a26b07d886158e00096c57d1db25f2626dcbb');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 3, '\xd78ed336d0cf1073fdf03f02347ca947442942ffebf5a9fbbe224fbd48805ff2', '2026-12-25 12:06:33.352619+00', 'revision.made', 'owner', 'eng-kzixm4u7765m', '{"doc":{"source":{"id":"sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f","size":201,"sha256":"6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}},"number":2,"reason":"one more host"}', '[{"type":"file","id":"sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f","name":"scope.yaml","size":201,"sha256":"6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}]', '\xb140c90a7c16a9d510fe2fbee4adefe594d40280cbff36e9');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 4, '\x0167ac746dcb9f8af515c7e27de1d24c9454eea4229e37961735d3749c2ae550', '2026-12-25 12:06:33.357639+00', 'approval.requested', 'owner', 'apr-nkqubzpj632t', '{"id":"apr-nkqubzpj632t","engagement":"done","kind":"target","summary":"open 198.51.100.4","target":"198.51.100.4","reason":"it is next","ttl_seconds":3600,"requested":"2026-12-25T12:06:33.357639Z","requested_by":"owner","state":"pending","expires":"2026-12-25T13:06:33.357639Z"}', NULL, '\x7a924e67bd4d7952f680eb849edb357c147f2744b337cb82');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 5, '\x3dbe7c947582a7471d2b66594b131870b6740a43b384d8f4c0a7cd1902eeb6df', '2026-12-25 12:06:33.369052+00', 'approval.granted', 'owner', 'apr-nkqubzpj632t', '{"id":"apr-nkqubzpj632t","engagement":"done","kind":"target","summary":"open 198.51.100.4","target":"198.51.100.4","reason":"it is next","ttl_seconds":3600,"requested":"2026-12-25T12:06:33.357639Z","requested_by":"owner","state":"granted","expires":"2026-12-25T13:06:33.369052Z","decided":"2026-12-25T12:06:33.369052Z","decided_by":"owner","own":true,"note":"go ahead"}', NULL, '\xc41e292be76d48ccf396bd04d60ffd2e4ce2344c156d4c8d');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 6, '\x1b747ef9a89b9a285208e1f78bc57abbba8551ada64afba008a77a5eb4de368e', '2026-12-25 12:06:33.369052+00', 'revision.made', 'owner', 'eng-kzixm4u7765m', '{"doc":{"source":{"id":"sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f","size":201,"sha256":"6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"},"approved":[{"id":"apr-nkqubzpj632t","target":"198.51.100.4","until":"2026-12-25T13:06:33.369052Z"}]},"number":3,"reason":"apr-nkqubzpj632t is granted"}', '[{"type":"file","id":"sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f","name":"scope.yaml","size":201,"sha256":"6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}]', '\x804b0390717daf37c50f67bd018b01ad9103c185c0498f6d');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 7, '\x4dc08dd6066fe274409c4ea99fa3c0fbb547ece19c08b58c009ba7ccd3a79ab2', '2026-12-25 12:06:33.37393+00', 'vm.queued', 'owner', 'vm-3m5mzkbkrdov', '{"kept":false,"machine":{"toolkit":"recon","memory_mib":512,"cpus":1,"disk_mib":2048},"reason":"","ttl_seconds":0}', NULL, '\x9c06d4187b5fd367444fa72ae2e9f24c8e477152e724e653');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 8, '\x83cd3b42b79d4616c10bc18637905d1711f20feb2a56063ae1f1a20ddf99afe9', '2026-12-25 12:06:33.37393+00', 'run.queued', 'owner', 'run-7vt5c3aolt7m', '{"command":{"argv":["nmap","-sV","203.0.113.7"]},"continues":"","files":null,"reason":"","step":"","vm":"vm-3m5mzkbkrdov"}', NULL, '\x233ae81dffbe0cba7b12dccfa3e99425c2c1c474f5f60f17');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 9, '\x0542b05f0333873c0cdab95417401e9d4bfc3c5dab4f96bca09508cd4030ccb4', '2026-12-25 12:06:33.383713+00', 'vm.claimed', 'worker:w1', 'vm-3m5mzkbkrdov', '{"revision":3}', NULL, '\xc96814ff2a689322e7df76c3c903b7bd86006fe8981191eb');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 10, '\xb6f0f33c1f2fc11d3c383313467e5e205a3243f2a3eb86dc0b356f3e2f51292a', '2026-12-25 12:06:33.383713+00', 'run.claimed', 'worker:w1', 'run-7vt5c3aolt7m', '{"revision":3}', NULL, '\x6ce4f1b92c9acf3f15050d14c4a96e082dc96f561cdc9445');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 11, '\xd73837e64f130ed2f40b70befdafaae809dace43e128353ee82e9a2a6e7dbe32', '2026-12-25 12:06:33.395004+00', 'revision.applied', 'worker:w1', 'vm-3m5mzkbkrdov', '{"began":"2026-12-25T12:06:33.393868Z","done":"2026-12-25T12:06:33.393873Z","number":3}', NULL, '\xccb265218698fab0e13eb2206635dd27f0c51d87e426aa73');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 12, '\xf458f55840100fdc9d82e9c84f2ea949ac872e37f618df9f055bbce624dd31ce', '2026-12-25 12:06:33.395004+00', 'vm.started', 'worker:w1', 'vm-3m5mzkbkrdov', '{"platform":{"backend":"","version":"","isolation":""},"uplink":"","expires":"0001-01-01T00:00:00Z"}', NULL, '\x34fdca49be794c91c17882318b48ba5509f26afec3960a85');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 13, '\x1337d799ca784054bea01d03cbf3893152cb389d6d7ffbbd07120d39977bcb59', '2026-12-25 12:06:33.395004+00', 'run.started', 'worker:w1', 'run-7vt5c3aolt7m', '{"at":"2026-12-25T12:06:33.394077Z"}', NULL, '\x95400ad186409bcb5e2a07a4451b452606fe8a3328c76009');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 14, '\x00e81247ff6ba9785cd1a348ed6e98d2db446f5b3a17d5bdd33ac6a9705b8d42', '2026-12-25 12:06:33.3995+00', 'traffic', 'worker:w1', 'vm-3m5mzkbkrdov', '{"batch":4,"records":2}', '[{"type":"records","size":361,"sha256":"7cb68caab7eebbf23624ce021450510cdd53bc08b62d9cf9d78e4ae6c9d7642e"}]', '\x50db85ff145d1462bdccda7a7aa6de00a8ecb99904b31462');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 15, '\x02850829b530efda564813f0cc5517864fe5fa9baba7a4bced8585aad832b853', '2026-12-25 12:06:33.408588+00', 'traffic', 'worker:w1', 'vm-3m5mzkbkrdov', '{"batch":5,"records":4,"counters":{"allowed":6,"blocked":1,"throttled":0,"shut":0}}', '[{"type":"records","size":1643,"sha256":"a8b8946b41d083cbb183083ec9b24e69240918e73411449bb2f4cd1bda8e4a46"}]', '\xe6b93615e423d2d9cb4ce0250cdf96f49233b3bfcc8e459c');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 16, '\xb5a367576fdaa6e39b0c9f55239621ec3cedddc31ca5a2bcf6629c0eb701bc7a', '2026-12-25 12:06:33.426607+00', 'traffic', 'worker:w1', 'vm-3m5mzkbkrdov', '{"batch":6,"records":2,"counters":{"allowed":8,"blocked":1,"throttled":1000,"shut":0}}', '[{"type":"records","size":696,"sha256":"2bbd4fd70440510b9bca8549f9901a0a1645de0c19b3ea9baece6054b34ae8d0"}]', '\x29b2208db1adda4ca7a284e94e42d54858b154fec2cf55b1');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 17, '\x16d738376e9824e9d25a3bda8d20405123965d12d821293e4e0618776e72bd38', '2026-12-25 12:06:33.436608+00', 'traffic', 'worker:w1', 'vm-3m5mzkbkrdov', '{"batch":10,"records":0,"counters":{"allowed":8,"blocked":1,"throttled":1000,"shut":0},"final":true}', '[{"type":"records","size":0,"sha256":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}]', '\x7bcb2efc9401f7f90a270193548604de5c7cf9611008eaf6');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 18, '\xdd4d980cf4527a4e89791e9c0151de067ea7aa5d9c8f08a4d30efbde0d5bc5c9', '2026-12-25 12:06:33.44245+00', 'finding.found', 'engage', 'find-bxyej3nenxuy', '{"asset":"app.example.com (192.0.2.7)","run":"run-7vt5c3aolt7m","severity":"high","title":"Flaw \u003cone\u003e"}', NULL, '\x25758b385be0fb518285e7d8a33aae705b494caeba1bef73');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 19, '\x23a8fd95b7009f775adfc8fb448765a862d58dffc14e0ebc1426ba506f30f90e', '2026-12-25 12:06:33.44245+00', 'finding.found', 'engage', 'find-4kxhvmk4vg7c', '{"asset":"app.example.com:22/tcp (192.0.2.7)","run":"run-7vt5c3aolt7m","severity":"critical","title":"CVE-2099-0001 in exampled 7.4"}', NULL, '\x571e6124049d03e0a092919b593a4f98aa44a639f1bd9549');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 20, '\x0c9f35d64f656765047515a7841c2ee01f733acf83ccf8c3ee0a1f8ce75ad3e4', '2026-12-25 12:06:33.44245+00', 'finding.found', 'engage', 'find-64myrns5owxf', '{"asset":"app.example.com:22/tcp (192.0.2.7)","run":"run-7vt5c3aolt7m","severity":"high","title":"SSH host key is weak (ssh-rsa)"}', NULL, '\xe34ea33f8ff4fa9d32d4c30d5eabda352be1c0dbd684ae8a');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 21, '\x057f2a64d1a0232a7605bdd1be4ceed8494f75fa962f455343c499109c686ff5', '2026-12-25 12:06:33.44245+00', 'finding.found', 'engage', 'find-got23ah5vjyb', '{"asset":"app.example.com:8443/tcp (192.0.2.7)","run":"run-7vt5c3aolt7m","severity":"high","title":"SSL 3.0 is accepted"}', NULL, '\x7081c5563a597927dfb72c7ec7bfe836d22f91620e8df145');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 22, '\xe87299ad17b049d7079f4636258b2a5abc4cdca6b0189e5e4642a910f06b1596', '2026-12-25 12:06:33.44245+00', 'finding.found', 'engage', 'find-47nv7g3p2jrm', '{"asset":"app.example.com:8443/tcp (192.0.2.7)","run":"run-7vt5c3aolt7m","severity":"high","title":"TLS suites without effective protection are accepted"}', NULL, '\xf11ea842066c66920fd000581edf05a2ac36f89e0e765252');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 23, '\xae1016eac5ac42c59cd2ce254d9c1c3b5ce3cc8e2a0667e1a540145343ef3431', '2026-12-25 12:06:33.44245+00', 'source.read', 'engage', 'src-6gwgzvq64zi2', '{"id":"src-6gwgzvq64zi2","run":"run-7vt5c3aolt7m","name":"scan.xml","size":4741,"sha256":"f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a","actor":"owner","created":"2026-12-25T12:06:33.44245Z","format":"nmap","partial":false,"services":4,"findings":13,"warnings":[],"repeated":false,"new_hosts":1,"new_services":4,"new_findings":13,"reopened":0,"out_of_scope":0}', NULL, '\x960302b857e756b4e9a6f2424cc5f3dcfb65f9be6267f8c9');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 24, '\x32bfdf52c5aa8e96741cebbfbb444121b5c0625e7bf12605f975321b42d4d04c', '2026-12-25 12:06:33.456779+00', 'run.ended', 'worker:w1', 'run-7vt5c3aolt7m', '{"artifacts":[{"name":"scan.xml","size":4741,"sha256":"f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a"}],"conditions":["blocked","throttled"],"exit_code":0,"reason":"","state":"finished"}', '[{"type":"stdout","size":13,"sha256":"dab6c53c248ae5665727a56f2821b590d5d843c08e460c729db55e9c25b97c83"},{"type":"stderr","size":10,"sha256":"2da39a2a5fa4a6feac6cd47245ef5a32ff325bea6b6f2ce49fb38599035575ea"},{"type":"file","id":"run-7vt5c3aolt7m/out/0","name":"scan.xml","size":4741,"sha256":"f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a"}]', '\xeaef408fbcad31070ed76b1a848a8a3a040f2136323f1052');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 25, '\x7df00c59ee5c698c09084396debb08378d695a1f84aeb933386b77646a3b4788', '2026-12-25 12:06:33.456779+00', 'vm.ended', 'worker:w1', 'vm-3m5mzkbkrdov', '{"reason":"its run ended","sealed":true}', NULL, '\x4b6287d44d592f05ad136c559990588a68b474526f981330');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 26, '\x624c680e4d62a07e06487e290b297c446ec45c5ff9bf0a668f99151ed6216bf1', '2026-12-25 12:06:33.466174+00', 'finding.found', 'owner', 'find-j2edxadbaknf', '{"asset":"203.0.113.7:443/tcp","run":"","severity":"high","title":"Title of weak-cipher"}', NULL, '\xb4dfd9019bcf65671f703f45a9455db79fefc5cde72bdf97');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 27, '\x9c038b832e7e9571bf5a6eb63392118c4b36934d31cc7117a397526794818c78', '2026-12-25 12:06:33.466174+00', 'source.read', 'owner', 'src-4tdsau7zvqlq', '{"id":"src-4tdsau7zvqlq","name":"report","size":156,"sha256":"fa12b6dac480a18f41562000dfe1112c4ecaf69de5ec908e7b2cfbb854d8cb26","actor":"owner","created":"2026-12-25T12:06:33.466174Z","format":"nuclei","partial":false,"services":0,"findings":1,"warnings":[],"repeated":false,"new_hosts":0,"new_services":0,"new_findings":1,"reopened":0,"out_of_scope":0}', NULL, '\xb35aa4bc7951a5e5ad34d110f7d0fbf203a59c399e9279f4');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 28, '\x8a054291eb2c27a1b1f7d89059635f16e03566e8a53ce094f4ce50694549e695', '2026-12-25 12:06:33.470513+00', 'finding.added', 'owner', 'find-2p54gzvt4brt', '{"id":"find-2p54gzvt4brt","title":"Default password","severity":"high","address":"203.0.113.7","port":443,"protocol":"tcp","tool":"manual","run":"run-7vt5c3aolt7m","first_seen":"2026-12-25T12:06:33.470513Z","last_seen":"2026-12-25T12:06:33.470513Z","status":"open","added_by":"owner","citations":[{"run":"run-7vt5c3aolt7m","artifact":"scan.xml","sha256":"f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a"}]}', NULL, '\x0d760a350d9fe7a6f07e090a0963d0aa5d0217a8ac772623');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 29, '\x447f74e31dfb0064f4b2ac69d9f8d563bc77fea1703da6f867d2b884b0a32bec', '2026-12-25 12:06:33.470513+00', 'finding.found', 'owner', 'find-2p54gzvt4brt', '{"asset":"203.0.113.7:443/tcp","run":"run-7vt5c3aolt7m","severity":"high","title":"Default password"}', NULL, '\x674cbd6376521636ab02152e1864477933b2b83b9db9bb65');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 30, '\x7c516ee77777383da99e1c48ac116ad314a6e8a7bd1e76ba37a69e403bb550e8', '2026-12-25 12:06:33.474388+00', 'finding.triaged', 'owner', 'find-2p54gzvt4brt', '{"status":"confirmed","severity":"critical","note":"It gives an admin''s rights."}', NULL, '\x549ceb944d93409345291aacb86525005f962b084ce886bb');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 31, '\xb6f155bfd40a60bd7703bed0a3cb322b74d1670a1cd6b51a25c2da1fdd43c09e', '2026-12-25 12:06:33.482914+00', 'cleanup.added', 'owner', 'clean-fznzlchfwbqq', '{"target":"203.0.113.7","change":"Made an account","undo":"Remove it","run":"run-7vt5c3aolt7m"}', NULL, '\x4581dc65b508fb14292ed87c8ecbdf497c0ce27a398bb5b0');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 32, '\x5063f6e9f944ab9d443e0ad88b42d93405e3e8221dbeb1a3756b292b7d4c92fa', '2026-12-25 12:06:33.485687+00', 'cleanup.done', 'owner', 'clean-fznzlchfwbqq', '{"note":"It is gone."}', NULL, '\xc0fe86ce07ad292da69995480ba1937c0ecec45ec3696679');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 33, '\xb3aa79a41077c10d4dc335a30090e1ac4b88cd9718dcf67c38d287b73a44742d', '2026-12-25 12:06:33.487193+00', 'engagement.closed', 'owner', 'eng-kzixm4u7765m', '{"reason":"the test is over"}', NULL, '\xa027d4eb098a41a858bd50a312b5889d3d656a3f802cefbf');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 34, '\xa0506d7144eecc971f0f2e14b8c57bc8aa35342ee189790397853de16030e2c0', '2026-12-25 12:06:33.487193+00', 'approval.revoked', 'owner', 'apr-nkqubzpj632t', '{"id":"apr-nkqubzpj632t","engagement":"done","kind":"target","summary":"open 198.51.100.4","target":"198.51.100.4","reason":"it is next","ttl_seconds":3600,"requested":"2026-12-25T12:06:33.357639Z","requested_by":"owner","state":"revoked","expires":"2026-12-25T12:06:33.487193Z","decided":"2026-12-25T12:06:33.369052Z","decided_by":"owner","own":true,"note":"the engagement was closed"}', NULL, '\x0366a29a11db4493c1f22074d4530498f3f075dc425621af');
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 1, '\x77c1d0d0e8aee0106b1a584e5c60728a1fe4f6fb38f22934fd76b4ddaff3e5af', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 12, '\x92297af79f103a28bd0383acda58440c26fa8d4496acb7f2593d494de60c7b5a', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 2, '\xf24dda2ead818c2049843290df13c477ef727054209f2f1322b34d6855097d43', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 3, '\x06b0a0f28df7afb5d699f08925b80d203077e7ec5e09929144034c8464bdb552', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 4, '\x0c93a4033676448c7a114a1c4f10e580f64448013282f2bbdcb9ae53611740ce', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 5, '\x529a1a01cb3be58ba598b130345996773020787a442861e7ab65962992f6e1aa', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 6, '\x3681ca5c100eab8287e5899177e8828dc7b0c598e3bc3c17d2a72837231be1b1', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 7, '\x72847718cacdb75046f3139bf852fc594d67e9be9edbd63efe1027f11df22935', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 8, '\xb0a3e115078e19e6a7c16df2d5e87ffca18eb80485d502f2164b64c579071745', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 9, '\xfc407a7c10d9d6cdd87562c0e9b30e1b4fb9065eee850b0a06b5818fa817ea80', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 10, '\xe4fe33c4a18e4317e59cccd6e4cbf5fb2b4e0213829dcddd410667a4408ab53c', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 11, '\xb53aca297f59005ab491ec7beabeb68638e2d4f3975344c7e8ea7b1e1c151899', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 13, '\x77b4808f401dc58bc234d5c6bc08f4f25a82dec74cf95afb760cb433128090f5', '2026-12-25 12:06:33.521062+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-sbxwnm62mcr4', 14, '\x10bf34e55746f49839532e29f3f29d559f7e10e298f72f447b6299460fbc27e6', '2026-12-25 12:06:33.521062+00', 'engagement.purged', 'owner', 'eng-sbxwnm62mcr4', '{"at":"2026-12-25T12:06:33.521062Z","actor":"owner","reason":"retention","erased":{"approvals":0,"blobs":1,"chunks":0,"cleanups":0,"events":13,"findings":0,"flow_batches":0,"flow_sums":0,"flow_totals":0,"flows":0,"grants":0,"hosts":0,"issued_secrets":0,"keyrings":0,"marks":0,"proxy_requests":0,"queries":0,"revisions":1,"runs":1,"secrets":0,"services":0,"sightings":0,"snapshots":0,"sources":0,"tokens":0,"triages":0,"tried":0,"user_roles":0,"vms":1},"verdict":{"result":"in scope","allowed":0,"blocked":0,"throttled":0,"shut":0,"unaccounted":0,"live_vms":0,"violations":0}}', NULL, '\x52c8ac31d0df0016ec4430d81f48f8316b9eaa9ab410bd76');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 1, '\xc5753db0d778dd0631cb5f64e4e23f0f03bd2b02cf4bd8b481b4b83523dc3d7c', '2026-12-25 12:06:33.540156+00', 'engagement.started', 'owner', 'eng-ptx7qru4gtpo', '{"name":"live"}', NULL, '\x6640724366e7a421aa2140ee47bbc266107b00d1a685854e');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 2, '\x6cc60c4fefedc479249eb36bd3a3b78e33a5ae08b3bf75204043b4fe5d3875da', '2026-12-25 12:06:33.540156+00', 'revision.made', 'owner', 'eng-ptx7qru4gtpo', '{"doc":{"source":{"id":"sha256/cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7","size":160,"sha256":"cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7"}},"number":1,"reason":""}', '[{"type":"file","id":"sha256/cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7","name":"scope.yaml","size":160,"sha256":"cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7"}]', '\x994263741fcb7f0f7fc9f65713b570df2b11149c174d7888');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 3, '\xdf240640b7aea87d4c8ea537fdb9797288e1e7fe46b3f1fde8584693a71a7987', '2026-12-25 12:06:33.543389+00', 'secret.set', 'owner', 'API_KEY', '{"key":"API_KEY","actor":"owner","created":"2026-12-25T12:06:33.543389Z","expires":"2058-09-02T13:53:13.543389Z"}', NULL, '\xf9a750b007dc6825cc67737346efc5fd906b6d94a54212e1');
INSERT INTO public.events VALUES ('server', 1, '\xcf8d337549d888b983553de9b185ccd82836563d03ea90f24e0d1ece93cfbc95', '2026-12-25 12:06:33.547416+00', 'worker.enrolled', 'owner', 'keeper', NULL, NULL, '\x3d0c0376437c3d80342edbe137b9ac3e8177d67f33386f3f');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 4, '\xad676642daf56de8519581cda8ef63e662a003c89d17ec367718176401973eba', '2026-12-25 12:06:33.560607+00', 'vm.queued', 'owner', 'vm-s45io5eyqict', '{"kept":true,"machine":{"toolkit":"recon","memory_mib":512,"cpus":1,"disk_mib":2048},"reason":"","ttl_seconds":28800}', NULL, '\x2cb5787a4f80b1a2c3459f82981f58b0b075afb64e654b45');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 5, '\x75758f89e562c6e081472d4aab15c47fb60ddb79d744ef8246d3252890d81194', '2026-12-25 12:06:33.581787+00', 'vm.claimed', 'worker:keeper', 'vm-s45io5eyqict', '{"revision":1}', NULL, '\xd9bbbab566366f72726d2914d170171448b1940353fd4c0b');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 6, '\x7d8863223155c6614385dfd2cb5bbb035306afa64b475a2ae27d9e0044810ac1', '2026-12-25 12:06:33.591631+00', 'revision.applied', 'worker:keeper', 'vm-s45io5eyqict', '{"began":"2026-12-25T12:06:33.590878Z","done":"2026-12-25T12:06:33.590892Z","number":1}', NULL, '\x2756a3b9fc77bb533657af44f738779284bc63082065ea12');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 7, '\x009186f9e9d60334b11161a62db0f55cd63f2014cb161ad816370e04bb6476a1', '2026-12-25 12:06:33.591631+00', 'vm.started', 'worker:keeper', 'vm-s45io5eyqict', '{"platform":{"backend":"qemu","version":"","isolation":"emulated"},"uplink":"","expires":"2058-09-02T13:53:13.590879Z"}', NULL, '\xa3bd6bce7df3f40eb243d3801dd745b83ef7c500ea1d82c0');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 8, '\x6c3d01569e61ad718acb2c437f1c8570c17cb2a700daa1c8f97480b3e065bfe4', '2026-12-25 12:06:33.596635+00', 'secret.issued', 'worker:keeper', 'API_KEY', '{"brokered":false,"minter":"","run":"","vm":"vm-s45io5eyqict"}', NULL, '\xa9d204a1b77117f73129a82dc5f89eef2730e8778d30bc81');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 9, '\xf49afabff6d140c334a08047ba57f52bb5f7bce7480b5832d4ce1a92693c9636', '2026-12-25 12:06:33.608675+00', 'snapshot.made', 'owner', 'snap-wcikuzhu7ego', '{"id":"snap-wcikuzhu7ego","engagement":"live","vm":"vm-s45io5eyqict","state":"ready","actor":"owner","note":"signed in","created":"2026-12-25T12:06:33.603337Z","worker":"keeper","bytes":1048576,"held_secret":true}', NULL, '\x42f563d6c3459b71be651288351c1ae778add3c776c96e81');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 10, '\xdff0caa60faec88a713f2e773e9e732645dc667a9b3341a12b8eeaac415a6dc6', '2026-12-25 12:06:33.611927+00', 'node.marked', 'owner', 'snap-wcikuzhu7ego', '{"note":"start from here","outcome":"kept"}', NULL, '\x26d1ecf25e2f309eb2907486a3656ec53307bb1feea120b7');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 11, '\xbc5a6ec4b52d3e59acb28c79226afa5ccd78d209d6df53106646d14779da915e', '2026-12-25 12:06:33.614259+00', 'run.queued', 'owner', 'run-w7ueszbmcbiw', '{"command":{"argv":["sh","probe.sh"],"env":{"PORT":"80"},"timeout_seconds":3600},"continues":"","files":[{"path":"/engage/probe.sh","id":"sha256/37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800","size":24,"sha256":"37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800"}],"reason":"","step":"","vm":"vm-s45io5eyqict"}', NULL, '\x2c74f865abd35430814a38af2ff39443f38a5322d73f7add');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 12, '\x6447e116152ca00dc4bfa78c20faa50e20dd62b5177cebe175df2bef11f58707', '2026-12-25 12:06:33.623968+00', 'run.claimed', 'worker:keeper', 'run-w7ueszbmcbiw', '{"revision":1}', NULL, '\x8c5fc3b0d988edf31f56c4a7261b234cd0e88b32e7e03c8e');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 13, '\x993cc92acf79cd64a1ef8dca1d506a6cd5ea742cb00bc02f5bfd10348d9fb5f1', '2026-12-25 12:06:33.628469+00', 'run.started', 'worker:keeper', 'run-w7ueszbmcbiw', '{"at":"2026-12-25T12:06:33.627515Z"}', NULL, '\x8d47b0e9815c4640774954abc6b6a1a6efddce36925f6fb1');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 14, '\x50be689dcca7c4e4edc9a689d62a23b5164f1da94cb3b029029c1fc914635dc2', '2026-12-25 12:06:33.632903+00', 'traffic', 'worker:keeper', 'vm-s45io5eyqict', '{"batch":5,"records":1,"counters":{"allowed":2,"blocked":0,"throttled":0,"shut":0}}', '[{"type":"records","size":415,"sha256":"96e237c2a9e94070d431cecf79c30476e242ecf7bffcf837c035c9e1e63a9ad6"}]', '\x9414dfe5432efb53e52c6b683a38086452f79d9775bda1af');
INSERT INTO public.events VALUES ('server', 2, '\xf713d7402cd2fd753c57f98140801d9fb655558fa9fd4f192290038a0b4bac29', '2026-12-25 12:06:33.637864+00', 'worker.enrolled', 'owner', 'keeper', NULL, NULL, '\x1732eae95888e2540f0b7d3080ab5f087a60bc30e74f3812');
INSERT INTO public.events VALUES ('eng-ptx7qru4gtpo', 15, '\x3945c47574053c8675cb0febf06fa332a76d0aaf14f61c0a8df4e20065c79126', '2026-12-25 12:06:33.639974+00', 'token.created', 'owner', 'tok-sdfo4u5w2zqt', '{"id":"tok-sdfo4u5w2zqt","name":"agent-tok-sdfo4u5w2zqt","role":"agent","engagement":"live","budget":{"runs":7,"vms":25,"vm_seconds":1800000},"created":"2026-12-25T12:06:33.639974Z","created_by":"owner","expires":"2058-09-02T13:53:13.639974Z"}', NULL, '\x6c40d8dde772b72767cdf63e11b0df98e1e857fa941542d5');
INSERT INTO public.events VALUES ('server', 3, '\x003a7110bf50c4eee41929c74b41b60c639a881fa4e2ffd31c327070209f2124', '2026-12-25 12:06:34.027108+00', 'user.created', 'owner', 'user-x7do54sph6fj', '{"name":"tester","sign_in":"password"}', NULL, '\x2467197191471b1951621a53d0c55c049958e32530c9ad04');
INSERT INTO public.events VALUES ('eng-kzixm4u7765m', 35, '\x0e74b7a57dcb15fdc599b0b8ddc5da405f757f30501646f52116ee745e74ef4f', '2026-12-25 12:06:34.027108+00', 'user.role_set', 'owner', 'user-x7do54sph6fj', '{"name":"tester","role":"operator"}', NULL, '\x5ca8113ce9cb1f70eaaa4a6df3446c813dd6cbaa6c18d4de');
INSERT INTO public.events VALUES ('server', 4, '\xaca3638375517fc4d76253342a98619d9650b6b7268d18a13e0d68c78ad00414', '2026-12-25 12:06:34.348336+00', 'session.started', 'tester', 'ses-24uah5pxlicw', '{"by":"password","credential":"user-x7do54sph6fj","from":"192.0.2.1"}', NULL, '\x277849f5e552ff85fd4099e37b8d266668fa94e7283d37e6');
INSERT INTO public.events VALUES ('server', 5, '\x3e2c7b65bb88f6d1807ff9cc0aad258d06e030943f2f4c3350bb67b3b7c7455a', '2026-12-25 12:06:34.783586+00', 'session.refused', 'engage', 'user-x7do54sph6fj', '{"by":"password","from":"192.0.2.1","name":"tester"}', NULL, '\x4689403eb85041b6f4cad2b119002eeb4754b0fde828c839');
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (1, 'eng-kzixm4u7765m', '1-d5d4653d1ef57391433e05ec8b734ea2', '192.0.2.7', 'app.example.com', '{"cves": ["CVE-2099-0002"], "port": 0, "tool": "nmap", "check": "smb-vuln-example", "title": "Flaw <one>", "address": "192.0.2.7", "variant": "Flaw <one>", "evidence": "VULNERABLE:\nFlaw <one>\n  State: VULNERABLE\n  Risk factor: HIGH\nFlaw two\n  State: LIKELY VULNERABLE\n  Risk factor: High  CVSSv2: 2.6 (LOW)", "hostname": "app.example.com", "protocol": "", "severity": "high", "references": ["https://example.com/a?b=1&c=2"]}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-bxyej3nenxuy', 'Flaw <one>', 'flaw <one>
app.example.com (192.0.2.7)
nmap
smb-vuln-example
flaw <one>
cve-2099-0002', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (2, 'eng-kzixm4u7765m', '1-b0974d508d81b15b2c28f07550226ad4', '192.0.2.7', 'app.example.com', '{"cvss": 2.6, "port": 0, "tool": "nmap", "check": "smb-vuln-example", "title": "Flaw two (likely)", "address": "192.0.2.7", "variant": "Flaw two", "evidence": "VULNERABLE:\nFlaw <one>\n  State: VULNERABLE\n  Risk factor: HIGH\nFlaw two\n  State: LIKELY VULNERABLE\n  Risk factor: High  CVSSv2: 2.6 (LOW)", "hostname": "app.example.com", "protocol": "", "severity": "low"}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-xzoxjnx5vi4e', 'Flaw two (likely)', 'flaw two (likely)
app.example.com (192.0.2.7)
nmap
smb-vuln-example
flaw two', 'low', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (3, 'eng-kzixm4u7765m', '1-01587908585e2095e622d15546be2630', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-306"], "port": 21, "tool": "nmap", "check": "ftp-anon", "title": "FTP allows anonymous login", "address": "192.0.2.7", "evidence": "Anonymous FTP login allowed (FTP code 230)", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "Anyone who reaches the port can log in.", "remediation": "Turn anonymous login off, unless all that it serves is meant to be public."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-jtt2i3xojn4j', 'FTP allows anonymous login', 'ftp allows anonymous login
app.example.com:21/tcp (192.0.2.7)
nmap
ftp-anon
cwe-306', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (4, 'eng-kzixm4u7765m', '1-4fd9b9a217016add66db12f6c287823e', '192.0.2.7', 'app.example.com', '{"cves": ["CVE-2099-0001"], "cvss": 9.8, "port": 22, "tool": "nmap", "check": "vulners", "title": "CVE-2099-0001 in exampled 7.4", "address": "192.0.2.7", "variant": "CVE-2099-0001", "evidence": "cpe:/a:example:exampled:7.4 matches CVE-2099-0001, CVSS 9.8", "hostname": "app.example.com", "protocol": "tcp", "severity": "critical", "references": ["https://vulners.com/cve/CVE-2099-0001"], "description": "The version that the service announces is listed in this advisory. Nothing else was tested, and distributions often fix a flaw without changing the version.", "remediation": "Confirm the installed package''s patch level, and update it."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-4kxhvmk4vg7c', 'CVE-2099-0001 in exampled 7.4', 'cve-2099-0001 in exampled 7.4
app.example.com:22/tcp (192.0.2.7)
nmap
vulners
cve-2099-0001
cve-2099-0001', 'critical', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (5, 'eng-kzixm4u7765m', '1-cb401c09cb148ddac5444771da762e7f', '192.0.2.7', 'app.example.com', '{"cvss": 3.9, "port": 22, "tool": "nmap", "check": "vulners", "title": "ADV-17 in exampled 7.4", "address": "192.0.2.7", "variant": "ADV-17", "evidence": "cpe:/a:example:exampled:7.4 matches ADV-17, CVSS 3.9", "hostname": "app.example.com", "protocol": "tcp", "severity": "low", "references": ["https://vulners.com/vendor/ADV-17"], "description": "The version that the service announces is listed in this advisory. Nothing else was tested, and distributions often fix a flaw without changing the version.", "remediation": "Confirm the installed package''s patch level, and update it."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-tlu7efyspzq2', 'ADV-17 in exampled 7.4', 'adv-17 in exampled 7.4
app.example.com:22/tcp (192.0.2.7)
nmap
vulners
adv-17', 'low', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (6, 'eng-kzixm4u7765m', '1-95b2a3c0e25caa6206f73294c5378760', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-326"], "port": 22, "tool": "nmap", "check": "ssh-hostkey", "title": "SSH host key is weak (ssh-rsa)", "address": "192.0.2.7", "variant": "ssh-rsa", "evidence": "two keys", "hostname": "app.example.com", "protocol": "tcp", "severity": "high", "description": "The key has 768 bits. Whoever breaks it can pose as the server.", "remediation": "Replace it with an Ed25519 key, or RSA of at least 3072 bits."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-64myrns5owxf', 'SSH host key is weak (ssh-rsa)', 'ssh host key is weak (ssh-rsa)
app.example.com:22/tcp (192.0.2.7)
nmap
ssh-hostkey
ssh-rsa
cwe-326', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (7, 'eng-kzixm4u7765m', '1-a4706777c46d9567281e4d359e525fcd', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-324"], "port": 8443, "tool": "nmap", "check": "ssl-cert", "title": "TLS certificate has expired", "address": "192.0.2.7", "variant": "expired", "evidence": "Subject: commonName=appliance", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "The certificate expired on 2026-12-31. Users who learn to ignore the warning will not notice an impostor.", "remediation": "Install a current certificate from an authority that clients trust, with a key of at least RSA 2048 or P-256, signed with SHA-256 or better."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-invhoiklmxub', 'TLS certificate has expired', 'tls certificate has expired
app.example.com:8443/tcp (192.0.2.7)
nmap
ssl-cert
expired
cwe-324', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (8, 'eng-kzixm4u7765m', '1-9d4c0866197cf157f42727cdf697e64a', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-328"], "port": 8443, "tool": "nmap", "check": "ssl-cert", "title": "TLS certificate has a weak signature", "address": "192.0.2.7", "variant": "weak-signature", "evidence": "Subject: commonName=appliance", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "It is signed with ecdsa-with-SHA1, whose hash has practical collisions.", "remediation": "Install a current certificate from an authority that clients trust, with a key of at least RSA 2048 or P-256, signed with SHA-256 or better."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-6scmskfnjojz', 'TLS certificate has a weak signature', 'tls certificate has a weak signature
app.example.com:8443/tcp (192.0.2.7)
nmap
ssl-cert
weak-signature
cwe-328', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (9, 'eng-kzixm4u7765m', '1-dfe43a2cf01a57ac1bf1a5a49c6f889b', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-295"], "port": 8443, "tool": "nmap", "check": "ssl-cert", "title": "TLS certificate is self-signed", "address": "192.0.2.7", "variant": "self-signed", "evidence": "Subject: commonName=appliance", "hostname": "app.example.com", "protocol": "tcp", "severity": "low", "description": "Its issuer is its own subject. A client that has not pinned it cannot tell the service from an impostor.", "remediation": "Install a current certificate from an authority that clients trust, with a key of at least RSA 2048 or P-256, signed with SHA-256 or better."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-wz5q3oew74df', 'TLS certificate is self-signed', 'tls certificate is self-signed
app.example.com:8443/tcp (192.0.2.7)
nmap
ssl-cert
self-signed
cwe-295', 'low', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (10, 'eng-kzixm4u7765m', '1-25d862cef167026b5bdf3eb454e02b59', '192.0.2.7', 'app.example.com', '{"cves": ["CVE-2014-3566"], "cwes": ["CWE-327"], "port": 8443, "tool": "nmap", "check": "ssl-enum-ciphers", "title": "SSL 3.0 is accepted", "address": "192.0.2.7", "variant": "SSLv3", "evidence": "The service completed a SSLv3 negotiation with:\nTLS_DH_anon_WITH_AES_128_CBC_SHA (none) - F\nTLS_DHE_RSA_WITH_AES_128_CBC_SHA (dh 1024) - A\nTLS_DHE_RSA_WITH_AES_256_CBC_SHA (dh 2048) - A\nTLS_RSA_WITH_AES_128_CBC_SHA (rsa 512) - C", "hostname": "app.example.com", "protocol": "tcp", "severity": "high", "references": ["https://www.rfc-editor.org/rfc/rfc7568"], "description": "SSL 3.0 is broken: someone on the path can recover secrets, such as cookies, through its padding.", "remediation": "Offer only TLS 1.2 and 1.3."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-got23ah5vjyb', 'SSL 3.0 is accepted', 'ssl 3.0 is accepted
app.example.com:8443/tcp (192.0.2.7)
nmap
ssl-enum-ciphers
sslv3
cve-2014-3566
cwe-327', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (11, 'eng-kzixm4u7765m', '1-43b1ee5161d1341b04ecd1a7ce53da89', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-327"], "port": 8443, "tool": "nmap", "check": "ssl-enum-ciphers", "title": "TLS suites without effective protection are accepted", "address": "192.0.2.7", "variant": "broken", "evidence": "SSLv3: TLS_DH_anon_WITH_AES_128_CBC_SHA (none) - F", "hostname": "app.example.com", "protocol": "tcp", "severity": "high", "description": "These suites do not encrypt, do not authenticate the server, or use keys short enough to search.", "remediation": "Offer only suites with ECDHE key exchange and AES-GCM or ChaCha20-Poly1305."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-47nv7g3p2jrm', 'TLS suites without effective protection are accepted', 'tls suites without effective protection are accepted
app.example.com:8443/tcp (192.0.2.7)
nmap
ssl-enum-ciphers
broken
cwe-327', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (12, 'eng-kzixm4u7765m', '1-3c08aa1b1c6b9cda80469e83d007e684', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-327"], "port": 8443, "tool": "nmap", "check": "ssl-enum-ciphers", "title": "TLS uses a Diffie-Hellman group under 2048 bits", "address": "192.0.2.7", "variant": "dh", "evidence": "SSLv3: TLS_DHE_RSA_WITH_AES_128_CBC_SHA (dh 1024) - A", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "A well-funded attacker can break a key exchange in a group this small, and read the session.", "remediation": "Offer only suites with ECDHE key exchange and AES-GCM or ChaCha20-Poly1305."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-nsmbuf3ceu32', 'TLS uses a Diffie-Hellman group under 2048 bits', 'tls uses a diffie-hellman group under 2048 bits
app.example.com:8443/tcp (192.0.2.7)
nmap
ssl-enum-ciphers
dh
cwe-327', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (13, 'eng-kzixm4u7765m', '1-5c83eb1f061f76c7a19ff134a943fcc5', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-327"], "port": 8443, "tool": "nmap", "check": "ssl-enum-ciphers", "title": "TLS suites graded C or D are accepted", "address": "192.0.2.7", "variant": "grade-c-d", "evidence": "SSLv3: TLS_RSA_WITH_AES_128_CBC_SHA (rsa 512) - C", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "Nmap gives these grades for a weak key exchange or cipher.", "remediation": "Offer only suites with ECDHE key exchange and AES-GCM or ChaCha20-Poly1305."}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false, 'find-jrlanuklw53b', 'TLS suites graded C or D are accepted', 'tls suites graded c or d are accepted
app.example.com:8443/tcp (192.0.2.7)
nmap
ssl-enum-ciphers
grade-c-d
cwe-327', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (14, 'eng-kzixm4u7765m', '1-d3d92b0ed8aa6b51912a99b5440aa611', '203.0.113.7', '', '{"port": 443, "tool": "nuclei", "check": "weak-cipher", "title": "Title of weak-cipher", "address": "203.0.113.7", "evidence": "Matched at: 203.0.113.7:443", "protocol": "tcp", "severity": "high"}', '', '2026-12-25 12:06:33.466174+00', '2026-12-25 12:06:33.466174+00', false, 'find-j2edxadbaknf', 'Title of weak-cipher', 'title of weak-cipher
203.0.113.7:443/tcp
nuclei
weak-cipher
', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (15, 'eng-kzixm4u7765m', '1-02ad6df5a51f145c9f5cd99834c10c09', '203.0.113.7', '', '{"port": 443, "tool": "manual", "title": "Default password", "address": "203.0.113.7", "protocol": "tcp", "severity": "high"}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.470513+00', '2026-12-25 12:06:33.470513+00', false, 'find-2p54gzvt4brt', 'Default password', 'default password
203.0.113.7:443/tcp
manual
', 'critical', true, 'confirmed', 'owner', '[{"run": "run-7vt5c3aolt7m", "sha256": "f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a", "artifact": "scan.xml"}]');
INSERT INTO public.flow_batches VALUES ('eng-kzixm4u7765m', 15728640, 15728643, 'vm-3m5mzkbkrdov', '["2026-12-25 12:06:33.398723+00","2026-12-25 12:06:33.407671+00"]', '{run-7vt5c3aolt7m}', '{allowed,blocked}', '{192.0.2.5,192.0.2.1,198.51.100.4,2001:db8:5::1,203.0.113.9}', '{80,0,443,50000,22}', true, true);
INSERT INTO public.flow_batches VALUES ('eng-kzixm4u7765m', 16777216, 16777217, 'vm-3m5mzkbkrdov', '["2026-12-25 12:06:33.426054+00","2026-12-25 12:06:33.426056+00"]', '{"",run-7vt5c3aolt7m}', '{allowed,throttled}', '{192.0.2.1,203.0.113.7}', '{50000,0,443}', true, false);
INSERT INTO public.flow_batches VALUES ('eng-ptx7qru4gtpo', 14680064, 14680064, 'vm-s45io5eyqict', '["2026-12-25 12:06:33.632197+00","2026-12-25 12:06:33.632197+00"]', '{run-w7ueszbmcbiw}', '{allowed}', '{192.0.2.1,203.0.113.7}', '{80,50000}', true, false);
INSERT INTO public.flow_sums VALUES (15728640, 'eng-kzixm4u7765m', 'run-7vt5c3aolt7m', 'allowed', '192.0.2.5', '192.0.2.1', '2026-12-25 12:06:33.398723+00', '2026-12-25 12:06:33.398723+00', 1, 2);
INSERT INTO public.flow_sums VALUES (15728641, 'eng-kzixm4u7765m', 'run-7vt5c3aolt7m', 'allowed', '198.51.100.4', '192.0.2.1', '2026-12-25 12:06:33.407669+00', '2026-12-25 12:06:33.407669+00', 1, 2);
INSERT INTO public.flow_sums VALUES (15728642, 'eng-kzixm4u7765m', 'run-7vt5c3aolt7m', 'allowed', '2001:db8:5::1', '192.0.2.1', '2026-12-25 12:06:33.407671+00', '2026-12-25 12:06:33.407671+00', 1, 2);
INSERT INTO public.flow_sums VALUES (15728643, 'eng-kzixm4u7765m', 'run-7vt5c3aolt7m', 'blocked', '203.0.113.9', NULL, '2026-12-25 12:06:33.407671+00', '2026-12-25 12:06:33.407671+00', 1, 1);
INSERT INTO public.flow_sums VALUES (16777216, 'eng-kzixm4u7765m', 'run-7vt5c3aolt7m', 'allowed', '203.0.113.7', '192.0.2.1', '2026-12-25 12:06:33.426054+00', '2026-12-25 12:06:33.426054+00', 1, 2);
INSERT INTO public.flow_sums VALUES (16777217, 'eng-kzixm4u7765m', '', 'throttled', NULL, NULL, '2026-12-25 12:06:33.426055+00', '2026-12-25 12:06:33.426056+00', 1, 1000);
INSERT INTO public.flow_sums VALUES (14680064, 'eng-ptx7qru4gtpo', 'run-w7ueszbmcbiw', 'allowed', '203.0.113.7', '192.0.2.1', '2026-12-25 12:06:33.632197+00', '2026-12-25 12:06:33.632197+00', 1, 2);
INSERT INTO public.flow_totals VALUES ('eng-kzixm4u7765m', 60, 1798200360, 8, 1, 1000, 0);
INSERT INTO public.flow_totals VALUES ('eng-kzixm4u7765m', 1, 1798200393, 8, 1, 1000, 0);
INSERT INTO public.flow_totals VALUES ('eng-ptx7qru4gtpo', 60, 1798200360, 2, 0, 0, 0);
INSERT INTO public.flow_totals VALUES ('eng-ptx7qru4gtpo', 1, 1798200393, 2, 0, 0, 0);
INSERT INTO public.flows VALUES (15728640, 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', 5, 'run-7vt5c3aolt7m', 'owner', '2026-12-25 12:06:33.398723+00', '2026-12-25 12:06:33.398723+00', 'tcp', '192.0.2.5', 443, 'app.example.com', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 3, 1, 44, 1, 40);
INSERT INTO public.flows VALUES (15728641, 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', 5, 'run-7vt5c3aolt7m', 'owner', '2026-12-25 12:06:33.407669+00', '2026-12-25 12:06:33.407669+00', 'tcp', '198.51.100.4', 22, '', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 3, 1, 44, 1, 40);
INSERT INTO public.flows VALUES (15728642, 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', 5, 'run-7vt5c3aolt7m', 'owner', '2026-12-25 12:06:33.407671+00', '2026-12-25 12:06:33.407671+00', 'tcp', '2001:db8:5::1', 80, '', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 3, 1, 44, 1, 40);
INSERT INTO public.flows VALUES (15728643, 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', 5, 'run-7vt5c3aolt7m', 'owner', '2026-12-25 12:06:33.407671+00', '2026-12-25 12:06:33.407671+00', 'tcp', '203.0.113.9', 80, '', '240.0.0.2', 40000, NULL, 0, 'guest', false, 'blocked', 'target', 0, '', 3, 1, 44, 0, 0);
INSERT INTO public.flows VALUES (16777216, 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', 6, 'run-7vt5c3aolt7m', 'owner', '2026-12-25 12:06:33.426054+00', '2026-12-25 12:06:33.426054+00', 'tcp', '203.0.113.7', 443, '', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 3, 1, 44, 1, 40);
INSERT INTO public.flows VALUES (16777217, 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', 6, '', 'owner', '2026-12-25 12:06:33.426055+00', '2026-12-25 12:06:33.426056+00', '', NULL, 0, '', NULL, 0, NULL, 0, '', true, 'throttled', '', 0, '', 0, 1000, 0, 0, 0);
INSERT INTO public.flows VALUES (14680064, 'eng-ptx7qru4gtpo', 'vm-s45io5eyqict', 5, 'run-w7ueszbmcbiw', 'owner', '2026-12-25 12:06:33.632197+00', '2026-12-25 12:06:33.632197+00', 'tcp', '203.0.113.7', 80, '', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 1, 1, 44, 1, 40);
INSERT INTO public.grants VALUES ('eng-ptx7qru4gtpo', 'keeper', '2026-12-25 12:07:03.623968+00', 1000, 1000, 0, 0, '0001-01-01 00:00:00+00');
INSERT INTO public.hosts OVERRIDING SYSTEM VALUE VALUES (1, 'eng-kzixm4u7765m', '1-1766b0d81f58fe6ad83345607cc7e320', '192.0.2.7', 'app.example.com', '{"up": true, "mac": "02:00:00:00:00:07", "names": ["app.example.com", "rev7.example.net"], "vendor": "Société Test", "address": "192.0.2.7", "scripts": [{"id": "smb-vuln-example", "output": "VULNERABLE:\nFlaw <one>\n  State: VULNERABLE\n  Risk factor: HIGH\nFlaw two\n  State: LIKELY VULNERABLE\n  Risk factor: High  CVSSv2: 2.6 (LOW)"}, {"id": "smb2-security-mode", "output": "311: \n  Message signing enabled and required"}], "port_states": {"open": 4, "closed": 1022, "open|filtered": 1}}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false);
INSERT INTO public.issued_secrets OVERRIDING SYSTEM VALUE VALUES (1, 'eng-ptx7qru4gtpo', 'vm-s45io5eyqict', '', 'API_KEY', 1, false, '\x013774342b9346414d79ff930e8868289a07be09e500c302f24f0a4646fb01f5776dd91aaf94347e206a0eb1a962f6e10450fdc6da24ace0b9dce9d4798742164a');
INSERT INTO public.keyrings VALUES ('eng-ptx7qru4gtpo', '\x01a40e1aaa2a31a235d2d0bbcacfefe98614a38fb5c915da683c8052d6cae7df3c94fc688827ff55e5a891bcd78c305c148bf0e2074cf727c042d6b1c63af6f7e89f753bb83d77ddadbc2274eec3b23e16964c0f4a1b13115af771accdd45a3ccd239a14180f6179c50661c83755c979a8186e26689277d4ea7eb41ce22aabe09a309684322e42c1051f423a55cbe5f6e971f4ecd570da55a8f1e1d745a1fc3d20760ae00d478e8cf932b18ddbfd734b6c85e3e60528ab10ab61be0e3e51809b75190aa981130cf5ddbd9a3a6c3649ad666a6c19dec5061268b7708708e7b4776d8a211117f7100d1ebfa99f4f10f8782c1f67886d25e8bc4c58d77d2a2f6a02540429ca78476d8a8c0468b28bb4b04b3d44024d23a1c33fbf4d80062567641c2f50faa1d63c7292ec72b23989955a1a5589d024d3d617bfe6bf9056f41053e9d017cf61437b95fd1a60b65a88553d7866f0416aa4ac8805ba3715cf60706a5e63682d7b323f2b67ecf2c125ef09ee6c8771eba1240cd912bda33e01e9432619bccfeca98f172c0e0d994424f3d0fe8813bd4b9076ac6ae0acf91c723bf88ae8208453525010b43a4fa545c43eec701ffd6d9b1293e1d91ecf93da833b754d73dfa1bb5bbc93072cea6b5d506ba77e04393fc8f998f2094e31a43c270d9318d3580b64db88077de9f755203a164095410bb16bac0825dcd5bc1164ace655b41d75c0c209d76bec64dcf36f9970272e9f7a1d583d2a8be000fa6b8193aceeb709f72a7fc7ca5ee528efe8af3a9b0f3dfebb9dfec67ec787f73978fca0b2814bb4b7dd4f8a1e78bfb2732851bf2d657d92345c009b715b23e064d40d9304d608543bce28c10713271d6e463108ce6fa2206ba681564528d2f0268c7de5d2fd69d9ae7fb7bb3a06bc222398acf967253de9b050999b2ccf1294c5187a7477c4b9e9c7397a05676f0598a4a862583f5f925319cf136d6d952ac6142defd2c62e576cf298813498a6b6f266cfef6d35ff925882c70fef5885339962063aaa87414c2addc0142a8ec1d69aa9e3e5c82f115f7e23efff7efc47a8f083d7e9e8d6dca72c08afd132116ee1728490d4e54b90327c793505f0ed16242db839bdfed68b3bae7692b1b26f014e8fd5fc252e03c7624d7790bf75bf0fb67dec8a74a2da13466b250467e170068bfd43949b2485bcd18b6f642ab7f52d755e73c4f7bf0d054b7649a4228d99a40b6f9f45f3aa9b107935a5e9f72a8f16c56665a7a3e1d40064a642cacdc5b42c869de5ee3a4e22a6ded4bc5685d0606cb41dc3f034bfb676b435c4cd97633b69cbc2940f77bb3a1c432297131be4533b3e8ee63f68b9a4cc08f2fca036f9f0321541f508191237bcb0ed447e566d732aaa68ac8173317c493ecc5c927040efdf0cbedf5ba33d92348a12eaab814f36606f6504bc362b60c0152f8a9e3976d74cc5eb9f4d9b9006d0d3d48f99ee321aa6c6b4a0317cfb757b87ef31cee02a31f4dd71252a9948', 1, 0);
INSERT INTO public.log_heads VALUES ('eng-ptx7qru4gtpo', 15, '\xbcb5ad29857623882642609330ca59c7cbbb6889e2f9e09e02fd3f271ff0d27bcfbca72f9864f5c644d407aa1db3da836b26306ad2814cddd73bbb4531c8812252bb3c4778faef26e92e7cb2d52e19b1408eff4f2759baee7fea5763027e6e773945c47574053c8675cb0febf06fa332a76d0aaf14f61c0a8df4e20065c79126');
INSERT INTO public.log_heads VALUES ('eng-kzixm4u7765m', 35, '\x792c501fe9e05d568e9a3ab5d270ac0e265c400df0242efc0ad1747ae22ace70cab475ebcf59afae269da3a515bdcb1a152118dc8484ab81a523714f3facd8840e74b7a57dcb15fdc599b0b8ddc5da405f757f30501646f52116ee745e74ef4f');
INSERT INTO public.logs VALUES ('eng-sbxwnm62mcr4', 14);
INSERT INTO public.logs VALUES ('eng-ptx7qru4gtpo', 15);
INSERT INTO public.logs VALUES ('eng-kzixm4u7765m', 35);
INSERT INTO public.logs VALUES ('server', 5);
INSERT INTO public.marks VALUES ('eng-ptx7qru4gtpo', 'snap-wcikuzhu7ego', 'start from here', 'kept');
INSERT INTO public.proxy_requests VALUES (14680064, 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', 4, '', '2026-12-25 12:06:33.398725+00', 'api.example.com', 443, false, 'GET', '', false, NULL, 0, false, false, NULL, 'blocked', '', 0, '', 3, 1);
INSERT INTO public.queries VALUES (14680064, 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', 4, '', '2026-12-25 12:06:33.398724+00', 'app.example.com', 'A', 'allowed', 0, '', 3, '', '{192.0.2.5}', NULL, false, 1);
INSERT INTO public.requests VALUES ('\x6b6579', '\x72657175657374', '2100-01-01 00:00:00+00', 'QERFN2DF4CLTDHSJYKOBFPTVR6', '2026-12-25 12:06:34.786099+00', false, '\x6669727374');
INSERT INTO public.revisions VALUES ('eng-kzixm4u7765m', 1, '2026-12-25 12:06:33.317795+00', 'owner', '', '{"source": {"id": "sha256/6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407", "size": 160, "sha256": "6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407"}}');
INSERT INTO public.revisions VALUES ('eng-kzixm4u7765m', 2, '2026-12-25 12:06:33.352619+00', 'owner', 'one more host', '{"source": {"id": "sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f", "size": 201, "sha256": "6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}}');
INSERT INTO public.revisions VALUES ('eng-kzixm4u7765m', 3, '2026-12-25 12:06:33.369052+00', 'owner', 'apr-nkqubzpj632t is granted', '{"source": {"id": "sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f", "size": 201, "sha256": "6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}, "approved": [{"id": "apr-nkqubzpj632t", "until": "2026-12-25T13:06:33.369052Z", "target": "198.51.100.4"}]}');
INSERT INTO public.revisions VALUES ('eng-ptx7qru4gtpo', 1, '2026-12-25 12:06:33.540156+00', 'owner', '', '{"source": {"id": "sha256/cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7", "size": 160, "sha256": "cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7"}}');
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (1, 'run-7vt5c3aolt7m', 'eng-kzixm4u7765m', 'vm-3m5mzkbkrdov', '{nmap,-sV,203.0.113.7}', NULL, NULL, '', 0, false, NULL, 0, NULL, '', NULL, 'owner', 'owner', '', '', '2026-12-25 12:06:33.37393+00', 'finished', '', NULL, 'n', 0, '', 3, '2026-12-25 12:06:33.394077+00', '2026-12-25 12:06:33.436088+00', 0, '{blocked,throttled}', 2, 13, 10, '\x736861036a09e667bb67ae853c6ef372a54ff53a510e527f9b05688c1f83d9ab5be0cd193434332f746370206f70656e0a000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000d', '\x736861036a09e667bb67ae853c6ef372a54ff53a510e527f9b05688c1f83d9ab5be0cd1961207761726e696e670a000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000a', '[{"name": "scan.xml", "size": 4741, "sha256": "f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a"}]');
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (3, 'run-w7ueszbmcbiw', 'eng-ptx7qru4gtpo', 'vm-s45io5eyqict', '{sh,probe.sh}', '{"PORT": "80"}', NULL, '', 3600, false, NULL, 0, '[{"id": "sha256/37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800", "path": "/engage/probe.sh", "size": 24, "sha256": "37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800"}]', '', NULL, 'owner', 'owner', '', '', '2026-12-25 12:06:33.614259+00', 'running', '', '2026-12-25 12:06:33.619624+00', 'Q24PICHX366DHYGV27UUX52EYP', 3, '', 1, '2026-12-25 12:06:33.627515+00', NULL, NULL, '{}', 1, 20, 0, '\x736861036a09e667bb67ae853c6ef372a54ff53a510e527f9b05688c1f83d9ab5be0cd196265666f72652074686520757067726164652c2000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000014', NULL, '[]');
INSERT INTO public.schema_versions VALUES (1, 0, true, '2026-12-25 12:06:33.158732');
INSERT INTO public.schema_versions VALUES (2, 1, true, '2026-12-25 12:06:33.165949');
INSERT INTO public.schema_versions VALUES (3, 2, true, '2026-12-25 12:06:33.204791');
INSERT INTO public.schema_versions VALUES (4, 3, true, '2026-12-25 12:06:33.226088');
INSERT INTO public.schema_versions VALUES (5, 4, true, '2026-12-25 12:06:33.249129');
INSERT INTO public.schema_versions VALUES (6, 5, true, '2026-12-25 12:06:33.260138');
INSERT INTO public.schema_versions VALUES (7, 6, true, '2026-12-25 12:06:33.271383');
INSERT INTO public.secrets OVERRIDING SYSTEM VALUE VALUES (1, 'eng-ptx7qru4gtpo', 'API_KEY', '', NULL, '', 'owner', '2026-12-25 12:06:33.543389+00', '2058-09-02 13:53:13.543389+00', '\x01e5ffd9be4734987bb75ec5a5e0fd1eff22c5c47373dadc6c7d03ae9d6885c7da4791cce396413116cf41c3db95f9ba70c8be778b051c7da607cde63c26ca9385');
INSERT INTO public.services OVERRIDING SYSTEM VALUE VALUES (1, 'eng-kzixm4u7765m', '1-844c3922f57a0ddb382f9515aaafef3a', '192.0.2.7', 'app.example.com', '{"name": "ftp", "port": 21, "probed": true, "address": "192.0.2.7", "product": "Café FTP", "scripts": [{"id": "ftp-anon", "output": "Anonymous FTP login allowed (FTP code 230)"}], "version": "1.2", "hostname": "app.example.com", "protocol": "tcp"}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false);
INSERT INTO public.services OVERRIDING SYSTEM VALUE VALUES (2, 'eng-kzixm4u7765m', '1-cda24990fc1d5c101694eb86680d116b', '192.0.2.7', 'app.example.com', '{"cpes": ["cpe:/a:example:exampled:7.4"], "name": "ssh", "port": 22, "probed": true, "address": "192.0.2.7", "product": "exampled", "scripts": [{"id": "vulners", "output": "cpe:/a:example:exampled:7.4: \n  CVE-2099-0001 9.8"}, {"id": "ssh-hostkey", "output": "two keys"}], "version": "7.4", "hostname": "app.example.com", "protocol": "tcp"}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false);
INSERT INTO public.services OVERRIDING SYSTEM VALUE VALUES (3, 'eng-kzixm4u7765m', '1-460ddae5078340f6194251bebb74771d', '192.0.2.7', 'app.example.com', '{"tls": true, "name": "http", "port": 8443, "probed": true, "address": "192.0.2.7", "scripts": [{"id": "ssl-cert", "output": "Subject: commonName=appliance"}, {"id": "ssl-enum-ciphers", "output": "least strength: F"}, {"id": "http-git", "output": "ERROR: Script execution failed (use -d to debug)"}], "hostname": "app.example.com", "protocol": "tcp"}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false);
INSERT INTO public.services OVERRIDING SYSTEM VALUE VALUES (4, 'eng-kzixm4u7765m', '1-01376e697c38422d2aa6d282a54d18f8', '192.0.2.7', 'app.example.com', '{"name": "domain", "port": 53, "address": "192.0.2.7", "hostname": "app.example.com", "protocol": "udp"}', 'run-7vt5c3aolt7m', '2026-12-25 12:06:33.44245+00', '2026-12-25 12:06:33.44245+00', false);
INSERT INTO public.sessions VALUES ('ses-24uah5pxlicw', '\x936695dda5697dbf7534c648a8609f3a38855b1eff35795b5d65a6a8b4b4f208', false, 'user-x7do54sph6fj', NULL, '', '2100-01-01 00:00:00+00');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-1766b0d81f58fe6ad83345607cc7e320', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-844c3922f57a0ddb382f9515aaafef3a', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-cda24990fc1d5c101694eb86680d116b', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-460ddae5078340f6194251bebb74771d', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-01376e697c38422d2aa6d282a54d18f8', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-d5d4653d1ef57391433e05ec8b734ea2', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-b0974d508d81b15b2c28f07550226ad4', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-01587908585e2095e622d15546be2630', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-4fd9b9a217016add66db12f6c287823e', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-cb401c09cb148ddac5444771da762e7f', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-95b2a3c0e25caa6206f73294c5378760', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-a4706777c46d9567281e4d359e525fcd', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-9d4c0866197cf157f42727cdf697e64a', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-dfe43a2cf01a57ac1bf1a5a49c6f889b', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-25d862cef167026b5bdf3eb454e02b59', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-43b1ee5161d1341b04ecd1a7ce53da89', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-3c08aa1b1c6b9cda80469e83d007e684', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-5c83eb1f061f76c7a19ff134a943fcc5', 'src-6gwgzvq64zi2');
INSERT INTO public.sightings VALUES ('eng-kzixm4u7765m', '1-d3d92b0ed8aa6b51912a99b5440aa611', 'src-4tdsau7zvqlq');
INSERT INTO public.sign_in_attempts VALUES ('\x9bba5c53a0545e0c80184b946153c9f58387e3bd1d4ee35740f29ac2e718b019', '192.0.2.1', '2026-12-25 12:06:34.356402+00');
INSERT INTO public.snapshots OVERRIDING SYSTEM VALUE VALUES (1, 'snap-wcikuzhu7ego', 'eng-ptx7qru4gtpo', 'vm-s45io5eyqict', 'ready', 'owner', 'signed in', '2026-12-25 12:06:33.603337+00', 'keeper', 1048576, NULL, true, false);
INSERT INTO public.sources OVERRIDING SYSTEM VALUE VALUES (1, 'src-6gwgzvq64zi2', 'eng-kzixm4u7765m', 'run-7vt5c3aolt7m/out/0', 'run-7vt5c3aolt7m', 'scan.xml', 4741, 'f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a', 'owner', '2026-12-25 12:06:33.44245+00', '{"format": "nmap", "partial": false, "findings": 13, "services": 4, "warnings": []}');
INSERT INTO public.sources OVERRIDING SYSTEM VALUE VALUES (2, 'src-4tdsau7zvqlq', 'eng-kzixm4u7765m', 'import/src-4tdsau7zvqlq', '', 'report', 156, 'fa12b6dac480a18f41562000dfe1112c4ecaf69de5ec908e7b2cfbb854d8cb26', 'owner', '2026-12-25 12:06:33.466174+00', '{"format": "nuclei", "partial": false, "findings": 1, "services": 0, "warnings": []}');
INSERT INTO public.tokens OVERRIDING SYSTEM VALUE VALUES (1, 'tok-sdfo4u5w2zqt', '\x7e41e8a77c6b4d45a8199387ec9ea5831cc801a40deffb9c5483bc68b49300c9', 'agent-tok-sdfo4u5w2zqt', 'tok-sdfo4u5w2zqt', 'agent', 'eng-ptx7qru4gtpo', '{"vms": 25, "runs": 7, "vm_seconds": 1800000}', '2026-12-25 12:06:33.639974+00', 'owner', '2058-09-02 13:53:13.639974+00', NULL);
INSERT INTO public.triages OVERRIDING SYSTEM VALUE VALUES (1, 'eng-kzixm4u7765m', 'find-2p54gzvt4brt', '2026-12-25 12:06:33.474388+00', 'owner', 'confirmed', 'critical', 'It gives an admin''s rights.', NULL);
INSERT INTO public.tried VALUES ('eng-kzixm4u7765m', '{run-7vt5c3aolt7m}', '198.51.100.4', 'tcp', 'allowed', true, '{[22,23)}', '\xee6afdb192f21fae08c6a58c425df5fcbca956da06249e295d49fbf33462f6f3');
INSERT INTO public.tried VALUES ('eng-kzixm4u7765m', '{run-7vt5c3aolt7m}', '2001:db8:5::1', 'tcp', 'allowed', true, '{[80,81)}', '\x893e890a82062916e50f0734d1b852f3dea561a6aa73b10da739779687a4e3b8');
INSERT INTO public.tried VALUES ('eng-kzixm4u7765m', '{run-7vt5c3aolt7m}', '203.0.113.9', 'tcp', 'blocked', false, '{[80,81)}', '\x893e890a82062916e50f0734d1b852f3dea561a6aa73b10da739779687a4e3b8');
INSERT INTO public.tried VALUES ('eng-kzixm4u7765m', '{run-7vt5c3aolt7m}', '192.0.2.5', 'tcp', 'allowed', true, '{[443,444)}', '\x1081941f1276d1faf4074da5b735e204e9e93a79c7659dd2a51b819382fae57d');
INSERT INTO public.tried VALUES ('eng-kzixm4u7765m', '{run-7vt5c3aolt7m}', 'app.example.com', 'tcp', 'allowed', true, '{[443,444)}', '\x1081941f1276d1faf4074da5b735e204e9e93a79c7659dd2a51b819382fae57d');
INSERT INTO public.user_roles VALUES ('user-x7do54sph6fj', 'eng-kzixm4u7765m', 'operator');
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (1, 'user-x7do54sph6fj', 'tester', 'password', '$argon2id$v=19$m=65536,t=3,p=1$cgC8OOM6AjrQG2L7r59hEg$6It7VGIEurBK8F3EdlFnkGyRThpn+SkCyy3rAG2kPW8', NULL, 'user-x7do54sph6fj', '', false, '2026-12-25 12:06:34.027108+00', 'owner', '2026-12-25 12:06:34.348336+00');
INSERT INTO public.vms OVERRIDING SYSTEM VALUE VALUES (3, 'vm-s45io5eyqict', 'eng-ptx7qru4gtpo', 'recon', '', 512, 1, 2048, '', '{API_KEY}', false, false, true, false, '08:00:00', '{"path": "web"}', 'owner', 'owner', '2026-12-25 12:06:33.560607+00', 'running', '', 'keeper', '2026-12-25 12:06:33.568049+00', 'QUIFLTYLIWHUSKNY5D7KZSROED', 2, '', '2026-12-25 12:06:33.590913+00', '2058-09-02 13:53:13.590879+00', NULL, '{"backend": "qemu", "version": "", "isolation": "emulated"}', 5, '{"shut": 0, "allowed": 2, "blocked": 0, "throttled": 0}', '{"shut": 0, "allowed": 2, "blocked": 0, "throttled": 0}', 0, 0, false);
INSERT INTO public.vms OVERRIDING SYSTEM VALUE VALUES (1, 'vm-3m5mzkbkrdov', 'eng-kzixm4u7765m', 'recon', '', 512, 1, 2048, '', NULL, false, false, false, false, '00:00:00', NULL, 'owner', 'owner', '2026-12-25 12:06:33.37393+00', 'ended', 'its run ended', 'w1', NULL, 'n', 0, '', '2026-12-25 12:06:33.394072+00', '0001-01-01 00:00:00+00', '2026-12-25 12:06:33.456779+00', '{"backend": "", "version": "", "isolation": ""}', 12, '{"shut": 0, "allowed": 8, "blocked": 1, "throttled": 1000}', '{"shut": 0, "allowed": 8, "blocked": 1, "throttled": 1000}', 0, 0, true);
INSERT INTO public.webhooks VALUES ('webhook');
INSERT INTO public.workers VALUES ('w1', '\x', '{}', true, false, '2026-12-25 13:06:33.392675+00');
INSERT INTO public.workers VALUES ('keeper', '\x5e6e5f3607504949ee5c9a415c2aca1714d061dc924a96f9db5f2c661dd3d628', '{"pid": 0, "host": "", "pooled": 0, "uplinks": ["host"], "capacity": 1, "platform": {"backend": "", "version": "", "isolation": "emulated"}, "toolkits": ["recon"], "memory_mib": 1048576}', false, false, '2026-12-25 12:06:33.552807+00');
SELECT pg_catalog.setval('public.approvals_n_seq', 1, true);
SELECT pg_catalog.setval('public.cleanups_n_seq', 1, true);
SELECT pg_catalog.setval('public.engagements_n_seq', 3, true);
SELECT pg_catalog.setval('public.findings_n_seq', 15, true);
SELECT pg_catalog.setval('public.grant_serials', 4, true);
SELECT pg_catalog.setval('public.hosts_n_seq', 1, true);
SELECT pg_catalog.setval('public.issued_secrets_n_seq', 1, true);
SELECT pg_catalog.setval('public.runs_n_seq', 3, true);
SELECT pg_catalog.setval('public.schema_versions_id_seq', 7, true);
SELECT pg_catalog.setval('public.secrets_n_seq', 1, true);
SELECT pg_catalog.setval('public.services_n_seq', 4, true);
SELECT pg_catalog.setval('public.snapshots_n_seq', 2, true);
SELECT pg_catalog.setval('public.sources_n_seq', 2, true);
SELECT pg_catalog.setval('public.tokens_n_seq', 1, true);
SELECT pg_catalog.setval('public.triages_n_seq', 1, true);
SELECT pg_catalog.setval('public.users_n_seq', 1, true);
SELECT pg_catalog.setval('public.vms_n_seq', 3, true);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_n_key UNIQUE (n);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (engagement_id, id, part);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_pkey PRIMARY KEY (run, number);
ALTER TABLE ONLY public.cleanups
    ADD CONSTRAINT cleanups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (webhook, log);
ALTER TABLE ONLY public.engagements
    ADD CONSTRAINT engagements_n_key UNIQUE (n);
ALTER TABLE ONLY public.engagements
    ADD CONSTRAINT engagements_name_key UNIQUE (name);
ALTER TABLE ONLY public.engagements
    ADD CONSTRAINT engagements_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (log, number);
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_id_key UNIQUE (id);
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (engagement_id, key);
ALTER TABLE ONLY public.flow_batches
    ADD CONSTRAINT flow_batches_pkey PRIMARY KEY (engagement_id, last_n);
ALTER TABLE ONLY public.flow_sums
    ADD CONSTRAINT flow_sums_pkey PRIMARY KEY (engagement_id, n);
ALTER TABLE ONLY public.flow_totals
    ADD CONSTRAINT flow_totals_pkey PRIMARY KEY (engagement_id, grain, second);
ALTER TABLE ONLY public.flows
    ADD CONSTRAINT flows_pkey PRIMARY KEY (engagement_id, n);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (engagement_id, worker);
ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (engagement_id, key);
ALTER TABLE ONLY public.issued_secrets
    ADD CONSTRAINT issued_secrets_n_key UNIQUE (n);
ALTER TABLE ONLY public.issued_secrets
    ADD CONSTRAINT issued_secrets_pkey PRIMARY KEY (vm, run, key);
ALTER TABLE ONLY public.keyrings
    ADD CONSTRAINT keyrings_pkey PRIMARY KEY (engagement_id);
ALTER TABLE ONLY public.log_heads
    ADD CONSTRAINT log_heads_pkey PRIMARY KEY (log);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (node);
ALTER TABLE ONLY public.proxy_requests
    ADD CONSTRAINT proxy_requests_pkey PRIMARY KEY (engagement_id, n);
ALTER TABLE ONLY public.queries
    ADD CONSTRAINT queries_pkey PRIMARY KEY (engagement_id, n);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (engagement_id, number);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_n_key UNIQUE (n);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_n_key UNIQUE (n);
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (engagement_id, key);
ALTER TABLE ONLY public.services
    ADD CONSTRAINT services_pkey PRIMARY KEY (engagement_id, key);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (source, key);
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_n_key UNIQUE (n);
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_engagement_id_blob_key UNIQUE (engagement_id, blob);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_n_key UNIQUE (n);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_n_key UNIQUE (n);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.triages
    ADD CONSTRAINT triages_pkey PRIMARY KEY (finding, n);
ALTER TABLE ONLY public.user_roles
    ADD CONSTRAINT user_roles_pkey PRIMARY KEY (user_id, engagement_id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_identity_key UNIQUE (identity);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_n_key UNIQUE (n);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_name_key UNIQUE (name);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.vms
    ADD CONSTRAINT vms_n_key UNIQUE (n);
ALTER TABLE ONLY public.vms
    ADD CONSTRAINT vms_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);
CREATE INDEX approvals_engagement_id_n_idx ON public.approvals USING btree (engagement_id, n);
CREATE INDEX approvals_live ON public.approvals USING btree (expires) WHERE (state = ANY (ARRAY['pending'::text, 'granted'::text]));
CREATE INDEX cleanups_engagement_id_n_idx ON public.cleanups USING btree (engagement_id, n);
CREATE INDEX events_about ON public.events USING btree (log, kind, subject) WHERE (kind <> 'traffic'::text);
CREATE INDEX events_listed ON public.events USING btree (log, number) WHERE (kind <> 'traffic'::text);
CREATE INDEX findings_engagement_id_n_idx ON public.findings USING btree (engagement_id, n);
CREATE INDEX flow_batches_during_idx ON public.flow_batches USING gist (during);
CREATE INDEX flow_batches_fresh ON public.flow_batches USING btree (engagement_id, last_n) WHERE (NOT folded);
CREATE INDEX flows_refused ON public.flows USING btree (vm, last) WHERE (verdict <> 'allowed'::text);
CREATE INDEX hosts_engagement_id_n_idx ON public.hosts USING btree (engagement_id, n);
CREATE INDEX issued_secrets_engagement_id_idx ON public.issued_secrets USING btree (engagement_id);
CREATE INDEX proxy_requests_refused ON public.proxy_requests USING btree (vm, at) WHERE (verdict <> 'allowed'::text);
CREATE INDEX queries_refused ON public.queries USING btree (vm, at) WHERE (verdict <> 'allowed'::text);
CREATE INDEX requests_created_idx ON public.requests USING btree (created);
CREATE INDEX runs_active ON public.runs USING btree (vm) WHERE (ended IS NULL);
CREATE INDEX runs_actor_id_idx ON public.runs USING btree (actor_id);
CREATE INDEX runs_engagement_id_n_idx ON public.runs USING btree (engagement_id, n);
CREATE INDEX runs_vm_idx ON public.runs USING btree (vm);
CREATE INDEX services_engagement_id_n_idx ON public.services USING btree (engagement_id, n);
CREATE INDEX sightings_engagement_id_key_idx ON public.sightings USING btree (engagement_id, key);
CREATE INDEX sign_in_attempts_at_idx ON public.sign_in_attempts USING btree (at);
CREATE INDEX sign_in_attempts_name_idx ON public.sign_in_attempts USING btree (name);
CREATE INDEX sign_in_attempts_source_idx ON public.sign_in_attempts USING btree (source);
CREATE INDEX snapshots_engagement_id_n_idx ON public.snapshots USING btree (engagement_id, n);
CREATE INDEX sources_engagement_id_n_idx ON public.sources USING btree (engagement_id, n);
CREATE INDEX sources_run_idx ON public.sources USING btree (run);
CREATE INDEX triages_engagement_id_idx ON public.triages USING btree (engagement_id);
CREATE INDEX tried_engagement_id_host_idx ON public.tried USING btree (engagement_id, host);
CREATE INDEX vms_actor_id_idx ON public.vms USING btree (actor_id);
CREATE INDEX vms_alive ON public.vms USING btree (engagement_id, n) WHERE (ended IS NULL);
CREATE INDEX vms_engagement_id_n_idx ON public.vms USING btree (engagement_id, n);
CREATE INDEX vms_held ON public.vms USING btree (worker) WHERE (ended IS NULL);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_run_fkey FOREIGN KEY (run) REFERENCES public.runs(id);
ALTER TABLE ONLY public.cleanups
    ADD CONSTRAINT cleanups_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_webhook_fkey FOREIGN KEY (webhook) REFERENCES public.webhooks(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_log_fkey FOREIGN KEY (log) REFERENCES public.logs(id);
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.issued_secrets
    ADD CONSTRAINT issued_secrets_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.keyrings
    ADD CONSTRAINT keyrings_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_vm_fkey FOREIGN KEY (vm) REFERENCES public.vms(id);
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.services
    ADD CONSTRAINT services_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_vm_fkey FOREIGN KEY (vm) REFERENCES public.vms(id);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.triages
    ADD CONSTRAINT triages_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.user_roles
    ADD CONSTRAINT user_roles_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
ALTER TABLE ONLY public.user_roles
    ADD CONSTRAINT user_roles_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.vms
    ADD CONSTRAINT vms_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);
