--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

--
-- Name: approvals; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: approvals_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.approvals ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.approvals_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: blobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blobs (
    engagement_id text NOT NULL,
    id text NOT NULL,
    part integer NOT NULL,
    data bytea NOT NULL
);


--
-- Name: chunks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.chunks (
    run text NOT NULL,
    number integer NOT NULL,
    stream text NOT NULL,
    "offset" bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    data bytea NOT NULL
);


--
-- Name: cleanups; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: cleanups_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.cleanups ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.cleanups_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: deliveries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.deliveries (
    webhook text NOT NULL,
    log text NOT NULL,
    number bigint DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    due timestamp with time zone NOT NULL
);


--
-- Name: engagements; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: engagements_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.engagements ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.engagements_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: events; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: findings; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: findings_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.findings ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.findings_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: flow_batches; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: flow_sums; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: flow_totals; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: flows; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: grant_serials; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.grant_serials
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: grants; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: hosts; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: hosts_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.hosts ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.hosts_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: issued_secrets; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: issued_secrets_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.issued_secrets ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.issued_secrets_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: keyrings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.keyrings (
    engagement_id text NOT NULL,
    sealed bytea NOT NULL,
    changes bigint DEFAULT 0 NOT NULL,
    tool_bytes bigint DEFAULT 0 NOT NULL
);


--
-- Name: log_heads; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.log_heads (
    log text NOT NULL,
    size bigint NOT NULL,
    edge bytea NOT NULL
);


--
-- Name: logs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.logs (
    id text NOT NULL,
    size bigint NOT NULL
);


--
-- Name: marks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.marks (
    engagement_id text NOT NULL,
    node text NOT NULL,
    note text,
    outcome text
);


--
-- Name: proxy_requests; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: queries; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: requests; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.requests (
    id bytea NOT NULL,
    request bytea NOT NULL,
    created timestamp with time zone NOT NULL,
    attempt text NOT NULL,
    alive timestamp with time zone NOT NULL,
    acted boolean DEFAULT false NOT NULL,
    answer bytea
);


--
-- Name: revisions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.revisions (
    engagement_id text NOT NULL,
    number integer NOT NULL,
    created timestamp with time zone NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    doc jsonb NOT NULL
);


--
-- Name: runs; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: runs_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.runs ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.runs_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: schema_versions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schema_versions (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);


--
-- Name: schema_versions_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.schema_versions ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.schema_versions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: secrets; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: secrets_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.secrets ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.secrets_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: services; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: services_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.services ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.services_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: sessions; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: sightings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sightings (
    engagement_id text NOT NULL,
    key text NOT NULL,
    source text NOT NULL
);


--
-- Name: sign_in_attempts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sign_in_attempts (
    name bytea NOT NULL,
    source text NOT NULL,
    at timestamp with time zone NOT NULL
);


--
-- Name: snapshots; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: snapshots_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.snapshots ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.snapshots_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: sources; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: sources_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.sources ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.sources_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: tokens; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: tokens_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.tokens ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tokens_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: triages; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: triages_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.triages ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.triages_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: tried; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: user_roles; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.user_roles (
    user_id text NOT NULL,
    engagement_id text NOT NULL,
    role text NOT NULL
);


--
-- Name: users; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: users_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.users ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.users_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: vms; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: vms_n_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.vms ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.vms_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: webhooks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.webhooks (
    id text NOT NULL
);


--
-- Name: workers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.workers (
    name text NOT NULL,
    hash bytea NOT NULL,
    offer jsonb DEFAULT '{}'::jsonb NOT NULL,
    draining boolean DEFAULT false NOT NULL,
    leaving boolean DEFAULT false NOT NULL,
    last_seen timestamp with time zone
);


--
-- Data for Name: approvals; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.approvals OVERRIDING SYSTEM VALUE VALUES (1, 'apr-oh7xw6arkzup', 'eng-2rrdmvygzy2k', 'done', 'target', 'open 198.51.100.4', '198.51.100.4', NULL, '', 'it is next', '2026-12-25 12:24:27.600308+00', 'owner', 'owner', '', 'revoked', 3600, '2026-12-25 12:24:27.779447+00', '2026-12-25 12:24:27.617599+00', 'owner', true, 'the engagement was closed', 3);


--
-- Data for Name: blobs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blobs VALUES ('eng-2rrdmvygzy2k', 'sha256/6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407', 0, '\x6e616d653a20646f6e650a617574686f72697a6174696f6e3a207b636c69656e743a204578616d706c6520436f72702c207265666572656e63653a20534f572d3131347d0a746172676574733a0a20202d203230332e302e3131332e302f32340a20202d20323030313a6462383a353a3a2f36340a20202d206170702e6578616d706c652e636f6d0a6578636c7564653a205b3230332e302e3131332e395d0a');
INSERT INTO public.blobs VALUES ('eng-2rrdmvygzy2k', 'sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f', 0, '\x6e616d653a20646f6e650a617574686f72697a6174696f6e3a207b636c69656e743a204578616d706c6520436f72702c207265666572656e63653a20534f572d3131347d0a746172676574733a0a20202d203230332e302e3131332e302f32340a20202d20323030313a6462383a353a3a2f36340a20202d206170702e6578616d706c652e636f6d0a20202d207b686f73743a203139382e35312e3130302e342c20617070726f76616c3a20747275657d0a6578636c7564653a205b3230332e302e3131332e395d0a');
INSERT INTO public.blobs VALUES ('eng-2rrdmvygzy2k', 'run-zpsjtg3rgfyu/out/0', 0, '\x3c3f786d6c2076657273696f6e3d22312e302220656e636f64696e673d225554462d38223f3e0a3c21444f4354595045206e6d617072756e3e0a3c6e6d617072756e207363616e6e65723d226e6d61702220617267733d226e6d6170202d7356202d7343202d6f58202d206170702e6578616d706c652e636f6d203139322e302e322e382d3130222073746172743d2231373938373631363030222076657273696f6e3d22372e39332220786d6c6f757470757476657273696f6e3d22312e3035223e0a3c7363616e696e666f20747970653d2273796e222070726f746f636f6c3d2274637022206e756d73657276696365733d2231303235222073657276696365733d22312d313032342c38343433222f3e0a3c7363616e696e666f20747970653d22756470222070726f746f636f6c3d2275647022206e756d73657276696365733d2232222073657276696365733d2235332c313631222f3e0a3c686f737468696e743e3c7374617475732073746174653d2275702220726561736f6e3d226172702d726573706f6e7365222f3e3c6164647265737320616464723d223139322e302e322e37222061646472747970653d2269707634222f3e3c2f686f737468696e743e0a3c686f737420737461727474696d653d22313739383736313630302220656e6474696d653d2231373938373631363630223e3c7374617475732073746174653d2275702220726561736f6e3d226172702d726573706f6e73652220726561736f6e5f74746c3d2230222f3e0a3c6164647265737320616464723d2230323a30303a30303a30303a30303a3037222061646472747970653d226d6163222076656e646f723d22536f6369c3a974c3a92054657374222f3e0a3c6164647265737320616464723d223139322e302e322e37222061646472747970653d2269707634222f3e0a3c686f73746e616d65733e3c686f73746e616d65206e616d653d22726576372e6578616d706c652e6e65742220747970653d22505452222f3e3c686f73746e616d65206e616d653d224170702e4578616d706c652e636f6d2e2220747970653d2275736572222f3e3c2f686f73746e616d65733e0a3c706f7274733e3c6578747261706f7274732073746174653d22636c6f7365642220636f756e743d2231303232222f3e0a3c706f72742070726f746f636f6c3d227463702220706f727469643d223231223e3c73746174652073746174653d226f70656e2220726561736f6e3d2273796e2d61636b2220726561736f6e5f74746c3d223634222f3e3c73657276696365206e616d653d22667470222070726f647563743d22436166c3a920465450222076657273696f6e3d22312e3222206d6574686f643d2270726f6265642220636f6e663d223130222f3e3c7363726970742069643d226674702d616e6f6e22206f75747075743d22416e6f6e796d6f757320465450206c6f67696e20616c6c6f776564202846545020636f64652032333029222f3e3c2f706f72743e0a3c706f72742070726f746f636f6c3d227463702220706f727469643d223232223e3c73746174652073746174653d226f70656e2220726561736f6e3d2273796e2d61636b2220726561736f6e5f74746c3d223634222f3e3c73657276696365206e616d653d22737368222070726f647563743d226578616d706c6564222076657273696f6e3d22372e3422206d6574686f643d2270726f6265642220636f6e663d223130223e3c6370653e6370653a2f613a6578616d706c653a6578616d706c65643a372e343c2f6370653e3c2f736572766963653e3c7363726970742069643d2276756c6e65727322206f75747075743d22262378613b20206370653a2f613a6578616d706c653a6578616d706c65643a372e343a20262378613b202020204356452d323039392d3030303120392e38223e3c7461626c65206b65793d226370653a2f613a6578616d706c653a6578616d706c65643a372e34223e0a3c7461626c653e3c656c656d206b65793d226964223e4356452d323039392d303030313c2f656c656d3e3c656c656d206b65793d2263767373223e392e383c2f656c656d3e3c656c656d206b65793d2274797065223e6376653c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d226964223e4144562d31373c2f656c656d3e3c656c656d206b65793d2263767373223e332e393c2f656c656d3e3c656c656d206b65793d2274797065223e76656e646f723c2f656c656d3e3c2f7461626c653e0a3c2f7461626c653e3c2f7363726970743e3c7363726970742069643d227373682d686f73746b657922206f75747075743d2274776f206b657973223e0a3c7461626c653e3c656c656d206b65793d2274797065223e7373682d7273613c2f656c656d3e3c656c656d206b65793d2262697473223e3736383c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d2274797065223e7373682d656432353531393c2f656c656d3e3c656c656d206b65793d2262697473223e3235363c2f656c656d3e3c2f7461626c653e0a3c2f7363726970743e3c2f706f72743e0a3c706f72742070726f746f636f6c3d227463702220706f727469643d2238343433223e3c73746174652073746174653d226f70656e2220726561736f6e3d2273796e2d61636b2220726561736f6e5f74746c3d223634222f3e3c73657276696365206e616d653d2268747470222074756e6e656c3d2273736c22206d6574686f643d2270726f6265642220636f6e663d223130222f3e3c7363726970742069643d2273736c2d6365727422206f75747075743d225375626a6563743a20636f6d6d6f6e4e616d653d6170706c69616e6365223e0a3c7461626c65206b65793d227375626a656374223e3c656c656d206b65793d22636f6d6d6f6e4e616d65223e6170706c69616e63653c2f656c656d3e3c2f7461626c653e0a3c7461626c65206b65793d22697373756572223e3c656c656d206b65793d22636f6d6d6f6e4e616d65223e6170706c69616e63653c2f656c656d3e3c2f7461626c653e0a3c7461626c65206b65793d227075626b6579223e3c656c656d206b65793d2274797065223e65633c2f656c656d3e3c656c656d206b65793d2262697473223e3235363c2f656c656d3e3c2f7461626c653e0a3c656c656d206b65793d227369675f616c676f223e65636473612d776974682d534841313c2f656c656d3e0a3c7461626c65206b65793d2276616c6964697479223e3c656c656d206b65793d226e6f744265666f7265223e323032302d30312d30315430303a30303a30303c2f656c656d3e3c656c656d206b65793d226e6f744166746572223e323032362d31322d33315432333a35393a35393c2f656c656d3e3c2f7461626c653e0a3c2f7363726970743e3c7363726970742069643d2273736c2d656e756d2d6369706865727322206f75747075743d226c6561737420737472656e6774683a2046223e3c7461626c65206b65793d2253534c7633223e3c7461626c65206b65793d2263697068657273223e0a3c7461626c653e3c656c656d206b65793d226e616d65223e544c535f44485f616e6f6e5f574954485f4145535f3132385f4342435f5348413c2f656c656d3e3c656c656d206b65793d22737472656e677468223e463c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d226e616d65223e544c535f4448455f5253415f574954485f4145535f3132385f4342435f5348413c2f656c656d3e3c656c656d206b65793d226b65785f696e666f223e646820313032343c2f656c656d3e3c656c656d206b65793d22737472656e677468223e413c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d226e616d65223e544c535f4448455f5253415f574954485f4145535f3235365f4342435f5348413c2f656c656d3e3c656c656d206b65793d226b65785f696e666f223e646820323034383c2f656c656d3e3c656c656d206b65793d22737472656e677468223e413c2f656c656d3e3c2f7461626c653e0a3c7461626c653e3c656c656d206b65793d226e616d65223e544c535f5253415f574954485f4145535f3132385f4342435f5348413c2f656c656d3e3c656c656d206b65793d226b65785f696e666f223e727361203531323c2f656c656d3e3c656c656d206b65793d22737472656e677468223e433c2f656c656d3e3c2f7461626c653e0a3c2f7461626c653e3c2f7461626c653e3c2f7363726970743e3c7363726970742069643d22687474702d67697422206f75747075743d224552524f523a2053637269707420657865637574696f6e206661696c65642028757365202d6420746f20646562756729222f3e3c2f706f72743e0a3c706f72742070726f746f636f6c3d227564702220706f727469643d223533223e3c73746174652073746174653d226f70656e2220726561736f6e3d227564702d726573706f6e73652220726561736f6e5f74746c3d223634222f3e3c73657276696365206e616d653d22646f6d61696e22206d6574686f643d227461626c652220636f6e663d2233222f3e3c2f706f72743e0a3c706f72742070726f746f636f6c3d227564702220706f727469643d22313631223e3c73746174652073746174653d226f70656e7c66696c74657265642220726561736f6e3d226e6f2d726573706f6e73652220726561736f6e5f74746c3d2230222f3e3c2f706f72743e0a3c2f706f7274733e0a3c686f73747363726970743e3c7363726970742069643d22736d622d76756c6e2d6578616d706c6522206f75747075743d22262378613b202056554c4e455241424c453a262378613b2020466c617720266c743b6f6e652667743b262378613b2020202053746174653a2056554c4e455241424c45262378613b202020205269736b20666163746f723a2048494748262378613b2020466c61772074776f262378613b2020202053746174653a204c494b454c592056554c4e455241424c45262378613b202020205269736b20666163746f723a204869676820204356535376323a20322e3620284c4f5729223e0a3c7461626c65206b65793d224356452d323039392d30303032223e3c656c656d206b65793d227469746c65223e466c617720266c743b6f6e652667743b3c2f656c656d3e3c656c656d206b65793d227374617465223e56554c4e455241424c453c2f656c656d3e3c7461626c65206b65793d2272656673223e3c656c656d3e68747470733a2f2f6578616d706c652e636f6d2f613f623d3126616d703b633d323c2f656c656d3e3c656c656d3e6a6176617363726970743a766f69642830293c2f656c656d3e3c2f7461626c653e3c2f7461626c653e0a3c7461626c65206b65793d224e4d41502d32223e3c656c656d206b65793d227469746c65223e466c61772074776f3c2f656c656d3e3c656c656d206b65793d227374617465223e4c494b454c592056554c4e455241424c453c2f656c656d3e3c7461626c65206b65793d2273636f726573223e3c656c656d206b65793d22435653537632223e322e3620284c4f57293c2f656c656d3e3c2f7461626c653e3c2f7461626c653e0a3c7461626c65206b65793d224e4d41502d33223e3c656c656d206b65793d227469746c65223e466c61772074687265653c2f656c656d3e3c656c656d206b65793d227374617465223e4e4f542056554c4e455241424c453c2f656c656d3e3c2f7461626c653e0a3c2f7363726970743e3c7363726970742069643d22736d62322d73656375726974792d6d6f646522206f75747075743d22262378613b20203331313a20262378613b202020204d657373616765207369676e696e6720656e61626c656420616e64207265717569726564222f3e3c2f686f73747363726970743e0a3c2f686f73743e0a3c686f73743e3c7374617475732073746174653d22646f776e2220726561736f6e3d226e6f2d726573706f6e73652220726561736f6e5f74746c3d2230222f3e3c6164647265737320616464723d223139322e302e322e38222061646472747970653d2269707634222f3e3c2f686f73743e0a3c686f73743e3c7374617475732073746174653d2275702220726561736f6e3d22757365722d7365742220726561736f6e5f74746c3d2230222f3e3c6164647265737320616464723d223139322e302e322e39222061646472747970653d2269707634222f3e3c706f7274733e3c6578747261706f7274732073746174653d2266696c74657265642220636f756e743d2231303237222f3e3c2f706f7274733e3c2f686f73743e0a3c72756e73746174733e3c66696e69736865642074696d653d22313739383736313636302220656c61707365643d2236302e30312220657869743d2273756363657373222f3e3c686f7374732075703d22322220646f776e3d22312220746f74616c3d2233222f3e3c2f72756e73746174733e0a3c2f6e6d617072756e3e0a');
INSERT INTO public.blobs VALUES ('eng-2rrdmvygzy2k', 'import/src-htmyrjlotsmk', 0, '\x7b2274656d706c6174652d6964223a227765616b2d636970686572222c22696e666f223a7b226e616d65223a225469746c65206f66207765616b2d636970686572222c227365766572697479223a2268696768227d2c2274797065223a22746370222c22686f7374223a223230332e302e3131332e373a343433222c226d6174636865642d6174223a223230332e302e3131332e373a343433227d0a');
INSERT INTO public.blobs VALUES ('eng-f554hrr25on6', 'sha256/cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7', 0, '\x6e616d653a206c6976650a617574686f72697a6174696f6e3a207b636c69656e743a204578616d706c6520436f72702c207265666572656e63653a20534f572d3131347d0a746172676574733a0a20202d203230332e302e3131332e302f32340a20202d20323030313a6462383a353a3a2f36340a20202d206170702e6578616d706c652e636f6d0a6578636c7564653a205b3230332e302e3131332e395d0a');
INSERT INTO public.blobs VALUES ('eng-f554hrr25on6', 'sha256/37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800', 0, '\x6e63202d7a203230332e302e3131332e372024504f52540a');


--
-- Data for Name: chunks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.chunks VALUES ('run-zpsjtg3rgfyu', 1, 'stdout', 0, '2026-12-25 12:24:27.694936+00', '\x3434332f746370206f70656e0a');
INSERT INTO public.chunks VALUES ('run-zpsjtg3rgfyu', 2, 'stderr', 0, '2026-12-25 12:24:27.694973+00', '\x61207761726e696e670a');
INSERT INTO public.chunks VALUES ('run-4eaehqhij37d', 1, 'stdout', 0, '2026-12-25 12:24:27.957315+00', '\x6265666f72652074686520757067726164652c20');


--
-- Data for Name: cleanups; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.cleanups OVERRIDING SYSTEM VALUE VALUES (1, 'clean-mne2crgrm2tx', 'eng-2rrdmvygzy2k', '203.0.113.7', 'Made an account', 'Remove it', 'run-zpsjtg3rgfyu', 'owner', '2026-12-25 12:24:27.772475+00', '2026-12-25 12:24:27.777132+00', 'owner', 'It is gone.');


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.deliveries VALUES ('webhook', 'eng-ijnr4hbnwda6', 14, 0, '2026-12-25 12:24:29.180553+00');
INSERT INTO public.deliveries VALUES ('webhook', 'eng-f554hrr25on6', 15, 0, '2026-12-25 12:24:29.180553+00');
INSERT INTO public.deliveries VALUES ('webhook', 'eng-2rrdmvygzy2k', 35, 0, '2026-12-25 12:24:29.180553+00');
INSERT INTO public.deliveries VALUES ('webhook', 'server', 5, 0, '2026-12-25 12:24:29.180553+00');


--
-- Data for Name: engagements; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.engagements OVERRIDING SYSTEM VALUE VALUES (1, 'eng-2rrdmvygzy2k', 'done', 'closed', 'the test is over', 3, 4, '2026-12-25 12:24:27.519003+00', 'owner', 176);
INSERT INTO public.engagements OVERRIDING SYSTEM VALUE VALUES (2, 'eng-ijnr4hbnwda6', 'purged', 'purged', 'retention', 1, 2, '2026-12-25 12:24:27.788387+00', 'owner', 0);
INSERT INTO public.engagements OVERRIDING SYSTEM VALUE VALUES (3, 'eng-f554hrr25on6', 'live', 'open', '', 1, 1, '2026-12-25 12:24:27.854568+00', 'owner', 44);


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 1, '\x784bd870ad936f5b8adf6adc5d5cc47773f425b2e35d60d398006051f5a1cd21', '2026-12-25 12:24:27.519003+00', 'engagement.started', 'owner', 'eng-2rrdmvygzy2k', '{"name":"done"}', NULL, '\x596b59b0bd43c0fa96f98d7c88b84a1818baf7c344d9d4a6');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 2, '\xb7935c007c4b14b87e2204e2237e56868ff83941840da120439a131d58257166', '2026-12-25 12:24:27.519003+00', 'revision.made', 'owner', 'eng-2rrdmvygzy2k', '{"doc":{"source":{"id":"sha256/6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407","size":160,"sha256":"6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407"}},"number":1,"reason":""}', '[{"type":"file","id":"sha256/6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407","name":"scope.yaml","size":160,"sha256":"6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407"}]', '\xac6af50f04ee6d85d9ac103752b97ab31109c6b0813c8a2f');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 3, '\x4de9eb030273dcbeee076350297d476c5bf7caac4a00df6eed02e44ded715187', '2026-12-25 12:24:27.593022+00', 'revision.made', 'owner', 'eng-2rrdmvygzy2k', '{"doc":{"source":{"id":"sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f","size":201,"sha256":"6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}},"number":2,"reason":"one more host"}', '[{"type":"file","id":"sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f","name":"scope.yaml","size":201,"sha256":"6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}]', '\x165e9f29d7bf5715bbc6c338eb059e7a23f622b4dee2ca75');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 4, '\xc505c0692bf26ddacde334fbe4d8b84e8ee49ee7fca7e5337e8eebb099b7f76b', '2026-12-25 12:24:27.600308+00', 'approval.requested', 'owner', 'apr-oh7xw6arkzup', '{"id":"apr-oh7xw6arkzup","engagement":"done","kind":"target","summary":"open 198.51.100.4","target":"198.51.100.4","reason":"it is next","ttl_seconds":3600,"requested":"2026-12-25T12:24:27.600308Z","requested_by":"owner","state":"pending","expires":"2026-12-25T13:24:27.600308Z"}', NULL, '\xdbb704f349f1cb1bc394c24585ebab4102de4c9dbc0a3a9f');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 5, '\x49c466ed479e378903595d696be9f013274490adb5a484d9f7cf3bd4c78776df', '2026-12-25 12:24:27.617599+00', 'approval.granted', 'owner', 'apr-oh7xw6arkzup', '{"id":"apr-oh7xw6arkzup","engagement":"done","kind":"target","summary":"open 198.51.100.4","target":"198.51.100.4","reason":"it is next","ttl_seconds":3600,"requested":"2026-12-25T12:24:27.600308Z","requested_by":"owner","state":"granted","expires":"2026-12-25T13:24:27.617599Z","decided":"2026-12-25T12:24:27.617599Z","decided_by":"owner","own":true,"note":"go ahead"}', NULL, '\xc1f4e688a109c6b6f053ded98e9199c2a200f044c6a93630');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 6, '\xaf1634bd7bbe20f812683b549f959139bacd700f6913dbc89c9747e783618f3f', '2026-12-25 12:24:27.617599+00', 'revision.made', 'owner', 'eng-2rrdmvygzy2k', '{"doc":{"source":{"id":"sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f","size":201,"sha256":"6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"},"approved":[{"id":"apr-oh7xw6arkzup","target":"198.51.100.4","until":"2026-12-25T13:24:27.617599Z"}]},"number":3,"reason":"apr-oh7xw6arkzup is granted"}', '[{"type":"file","id":"sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f","name":"scope.yaml","size":201,"sha256":"6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}]', '\x2a76310ccd7b6bc215dbec0f9153dfd3e9ede607ef715a3e');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 7, '\x76de9169888abe32ff6e480084d2eadfd8b1156509944f78f2be91a608a26a95', '2026-12-25 12:24:27.625961+00', 'vm.queued', 'owner', 'vm-zuib3r4sseo5', '{"kept":false,"machine":{"toolkit":"recon","memory_mib":512,"cpus":1,"disk_mib":2048},"reason":"","ttl_seconds":0}', NULL, '\xeb780b652b533bbb36ebb05076c183a32ee2657b2e54a86c');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 8, '\xd53b4e8a5bba86e291c3fa2d89948f5161463a1109e1c0f75f2d633260523d40', '2026-12-25 12:24:27.625961+00', 'run.queued', 'owner', 'run-zpsjtg3rgfyu', '{"command":{"argv":["nmap","-sV","203.0.113.7"]},"continues":"","files":null,"reason":"","step":"","vm":"vm-zuib3r4sseo5"}', NULL, '\x29fc3821e84dc1ac7dd209f423a00d5cc7636406644ea262');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 9, '\xa433f356effa7d4e48ca9cb7c1c934726db5b4b15354c4ce4d1ad00277e4910d', '2026-12-25 12:24:27.638655+00', 'vm.claimed', 'worker:w1', 'vm-zuib3r4sseo5', '{"revision":3}', NULL, '\xac80f271f9216b87bd5da08ab7b5091b14b5c3d6095438ec');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 10, '\x82df931952bb7a37cf59cdfb6996df5ab1cc55bdacdb95cb0abdd2faeb597b98', '2026-12-25 12:24:27.638655+00', 'run.claimed', 'worker:w1', 'run-zpsjtg3rgfyu', '{"revision":3}', NULL, '\x4fc28d1ccab0f5ff4065dc7082c60bdc1ccf0d644eebda09');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 11, '\x09622df7ca41492d0a1a7193050dbce44000481d25b4df9a79679caed7a93e6c', '2026-12-25 12:24:27.654526+00', 'revision.applied', 'worker:w1', 'vm-zuib3r4sseo5', '{"began":"2026-12-25T12:24:27.652851Z","done":"2026-12-25T12:24:27.652857Z","number":3}', NULL, '\x2914fd476c8d1b62a0fb8ce7a124e1d7b3a2d43d54e2388a');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 12, '\x582e23d376bb0d94cc9168e6d6c7b2d846b987e868880eafe7f751c3cf0b8cab', '2026-12-25 12:24:27.654526+00', 'vm.started', 'worker:w1', 'vm-zuib3r4sseo5', '{"platform":{"backend":"","version":"","isolation":""},"uplink":"","expires":"0001-01-01T00:00:00Z"}', NULL, '\x993ac42fb081d4efdfcdc73c8b25930afc5ca23dcdb769f2');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 13, '\x358b22c86e99e3785f697fdb334907252b4c3c58ff9b5660d18a320ade237273', '2026-12-25 12:24:27.654526+00', 'run.started', 'worker:w1', 'run-zpsjtg3rgfyu', '{"at":"2026-12-25T12:24:27.653279Z"}', NULL, '\x5209d5a5cb1b8187af59eca5815700946a1f82caffb0e3c8');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 14, '\x3f66b15116206855a048086250c9f4a26f9cecd3db34afefd893709138c1d0b9', '2026-12-25 12:24:27.660709+00', 'traffic', 'worker:w1', 'vm-zuib3r4sseo5', '{"batch":4,"records":2}', '[{"type":"records","size":361,"sha256":"591c6153afd000f71e72c41d571f2c9909014eb5b6358eb703b94298a75ff1ba"}]', '\xb68009cb50de93ca4d81340848cee76c88c749b6d6116de5');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 15, '\x3f9e079600b100a1c07c67791524b2d6467cc2fbec04d869e5fcbb79f4666f9b', '2026-12-25 12:24:27.667943+00', 'traffic', 'worker:w1', 'vm-zuib3r4sseo5', '{"batch":5,"records":4,"counters":{"allowed":6,"blocked":1,"throttled":0,"shut":0}}', '[{"type":"records","size":1643,"sha256":"d284acf6d2ad2552294ee009f68143a1f72e2ff72a56f3027af2d7e7bef7b474"}]', '\x208fb333db03d94a474fbb49d837babbd69001dc4c3ab92b');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 16, '\x07fa633631c5139ad48727a471eb51a2b1947afeff0168e6113d3d5334aff65a', '2026-12-25 12:24:27.689011+00', 'traffic', 'worker:w1', 'vm-zuib3r4sseo5', '{"batch":6,"records":2,"counters":{"allowed":8,"blocked":1,"throttled":1000,"shut":0}}', '[{"type":"records","size":695,"sha256":"55681ae1bfde201c77af7d10d9b985f47acfee995110a0c3bdd9478829fc50e7"}]', '\x95df3dca9a7d93c15b645161b37d87b810589e5b73ce3bf3');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 17, '\xca26419e1fea662f0994d58b20a32c00a31562605ce6912570d086297d474cfc', '2026-12-25 12:24:27.705322+00', 'traffic', 'worker:w1', 'vm-zuib3r4sseo5', '{"batch":10,"records":0,"counters":{"allowed":8,"blocked":1,"throttled":1000,"shut":0},"final":true}', '[{"type":"records","size":0,"sha256":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}]', '\xcaaa6acb0c56041417b973f191acb925b4a5748795f879d0');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 18, '\xde15d83ba8972e39bcb75c12a3bb596e865a8daf51d5ff874d5a761949d4565f', '2026-12-25 12:24:27.714132+00', 'finding.found', 'engage', 'find-ozlc5gurwkgw', '{"asset":"app.example.com (192.0.2.7)","run":"run-zpsjtg3rgfyu","severity":"high","title":"Flaw \u003cone\u003e"}', NULL, '\x23cc8e4b608687bb66e4dd1ef5dac79b8046c24caf0910b8');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 19, '\x5b3bdd74e466acdf80f29520cd08087e71ba918c4e66bf607d903698917bc414', '2026-12-25 12:24:27.714132+00', 'finding.found', 'engage', 'find-vogijuhbi3cc', '{"asset":"app.example.com:22/tcp (192.0.2.7)","run":"run-zpsjtg3rgfyu","severity":"critical","title":"CVE-2099-0001 in exampled 7.4"}', NULL, '\xe908354e1770a83d085a70fd19537c34e1cae7b2e1ff98d5');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 20, '\x379e51856b6c9a793cc9d6b73042fda53d0c9ba46ce63c5ea17c714400a98e3b', '2026-12-25 12:24:27.714132+00', 'finding.found', 'engage', 'find-xaslc5yq2cty', '{"asset":"app.example.com:22/tcp (192.0.2.7)","run":"run-zpsjtg3rgfyu","severity":"high","title":"SSH host key is weak (ssh-rsa)"}', NULL, '\x20c534a274c0b10d5d234452740e149fe9eb4397896c27ef');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 21, '\xd4ed53675d260045f65e2ef0823735926945ca84151909b370275af38a4359e3', '2026-12-25 12:24:27.714132+00', 'finding.found', 'engage', 'find-ftokffhn4c7m', '{"asset":"app.example.com:8443/tcp (192.0.2.7)","run":"run-zpsjtg3rgfyu","severity":"high","title":"SSL 3.0 is accepted"}', NULL, '\xce5875c5ad2767fed43b2ff280e27290e26ffc21236ab192');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 22, '\xec4db2c83780491fe371e803729343295eda70d88f1aab7ef26edb8ef9341222', '2026-12-25 12:24:27.714132+00', 'finding.found', 'engage', 'find-dyew2ceplg43', '{"asset":"app.example.com:8443/tcp (192.0.2.7)","run":"run-zpsjtg3rgfyu","severity":"high","title":"TLS suites without effective protection are accepted"}', NULL, '\xecbbd47d53ec0c85b5eacec2b6a0a3a45ccacf632444dfa7');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 23, '\x0cdbe0acf1998fd0ff345bde5050c13d9145816a3c7fc231db558aff407248d5', '2026-12-25 12:24:27.714132+00', 'source.read', 'engage', 'src-amittjv22hc3', '{"id":"src-amittjv22hc3","run":"run-zpsjtg3rgfyu","name":"scan.xml","size":4741,"sha256":"f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a","actor":"owner","created":"2026-12-25T12:24:27.714132Z","format":"nmap","partial":false,"services":4,"findings":13,"warnings":[],"repeated":false,"new_hosts":1,"new_services":4,"new_findings":13,"reopened":0,"out_of_scope":0}', NULL, '\x585ba3592f5d1dd18c9fdef55bc985c50f6d0c83bef0f09f');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 24, '\x741df40ac37c0409237fda8aa887611fc049daee36dd0c8c3a16af2e1cc2f02d', '2026-12-25 12:24:27.735211+00', 'run.ended', 'worker:w1', 'run-zpsjtg3rgfyu', '{"artifacts":[{"name":"scan.xml","size":4741,"sha256":"f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a"}],"conditions":["blocked","throttled"],"exit_code":0,"reason":"","state":"finished"}', '[{"type":"stdout","size":13,"sha256":"dab6c53c248ae5665727a56f2821b590d5d843c08e460c729db55e9c25b97c83"},{"type":"stderr","size":10,"sha256":"2da39a2a5fa4a6feac6cd47245ef5a32ff325bea6b6f2ce49fb38599035575ea"},{"type":"file","id":"run-zpsjtg3rgfyu/out/0","name":"scan.xml","size":4741,"sha256":"f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a"}]', '\x5d28437cff598287acf72a99a5511bbdb11a8c418ec29878');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 25, '\x58bcd7f5d551eae8c755a85445af7dbcacd40a2c867a1f88ed3e291deda3e9ce', '2026-12-25 12:24:27.735211+00', 'vm.ended', 'worker:w1', 'vm-zuib3r4sseo5', '{"reason":"its run ended","sealed":true}', NULL, '\x6cd415280ef0924102c9017037b2dd79823180d6ea656fa8');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 26, '\x60b6924b09ac28e0f6dd182f089e1ffe12b53ead2fb5bfd6a770a7546f53c681', '2026-12-25 12:24:27.748081+00', 'finding.found', 'owner', 'find-hcdn6bcvshk7', '{"asset":"203.0.113.7:443/tcp","run":"","severity":"high","title":"Title of weak-cipher"}', NULL, '\x02b2f4f124ffee39dd4fc6d23d4e487b33a961d189633942');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 27, '\xca66a3be962ec5632329e47a19e7f95aa92991fe8a2ac71e900756bab829539b', '2026-12-25 12:24:27.748081+00', 'source.read', 'owner', 'src-htmyrjlotsmk', '{"id":"src-htmyrjlotsmk","name":"report","size":156,"sha256":"fa12b6dac480a18f41562000dfe1112c4ecaf69de5ec908e7b2cfbb854d8cb26","actor":"owner","created":"2026-12-25T12:24:27.748081Z","format":"nuclei","partial":false,"services":0,"findings":1,"warnings":[],"repeated":false,"new_hosts":0,"new_services":0,"new_findings":1,"reopened":0,"out_of_scope":0}', NULL, '\xb4b9b1e64a729229ce69a83e3616e0b193722e5847308d92');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 28, '\xbd4e0cdcf5521b7430ac05148bd166cf749930dbec135fc68b33b4d328a54a4a', '2026-12-25 12:24:27.754529+00', 'finding.added', 'owner', 'find-53ujdzmx6gur', '{"id":"find-53ujdzmx6gur","title":"Default password","severity":"high","address":"203.0.113.7","port":443,"protocol":"tcp","tool":"manual","run":"run-zpsjtg3rgfyu","first_seen":"2026-12-25T12:24:27.754529Z","last_seen":"2026-12-25T12:24:27.754529Z","status":"open","added_by":"owner","citations":[{"run":"run-zpsjtg3rgfyu","artifact":"scan.xml","sha256":"f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a"}]}', NULL, '\x063b4472df3a3c1f55bfc42a971d5405e1e81c512177ec2f');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 29, '\x8a294ba6f2a57167e9335e0c6d0755a4620c7f6ccd050315bc718b7fdfbef9a6', '2026-12-25 12:24:27.754529+00', 'finding.found', 'owner', 'find-53ujdzmx6gur', '{"asset":"203.0.113.7:443/tcp","run":"run-zpsjtg3rgfyu","severity":"high","title":"Default password"}', NULL, '\xd7032b72aac767998eb6292b5e8316f63e07c47c54a106dd');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 30, '\x6c3325b267dd3e0446e75fd04c1379759417b48867d820e1d3405268c1d934a8', '2026-12-25 12:24:27.760213+00', 'finding.triaged', 'owner', 'find-53ujdzmx6gur', '{"status":"confirmed","severity":"critical","note":"It gives an admin''s rights."}', NULL, '\x0d8bc87e9fed9908af20b49815c006aa2ff65d3affeace38');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 31, '\xa88f97c48f6470f64c8f9c3bbba5787d9b412fdf74cd793dd536a8be36702fdc', '2026-12-25 12:24:27.772475+00', 'cleanup.added', 'owner', 'clean-mne2crgrm2tx', '{"target":"203.0.113.7","change":"Made an account","undo":"Remove it","run":"run-zpsjtg3rgfyu"}', NULL, '\x1f62a942af7395e6eac1f8817cf2121e7ee87f5dd6fc4f15');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 32, '\x5fb65b5ee07bf78f3edadb2d666357dada8f5372d02fa93c93c825d96da35ef2', '2026-12-25 12:24:27.777132+00', 'cleanup.done', 'owner', 'clean-mne2crgrm2tx', '{"note":"It is gone."}', NULL, '\x908b7ddec1203651dedae7391725e8c92f2859cb742f1284');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 33, '\x889bab4cd9b59b1f79829fab9b6d543c5cf329e197db4812f26467ff822598ca', '2026-12-25 12:24:27.779447+00', 'engagement.closed', 'owner', 'eng-2rrdmvygzy2k', '{"reason":"the test is over"}', NULL, '\x61b7e448eaa5348e8b98064d5e8af36be53385765401d512');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 34, '\x884954f409e937ebcb7826de438801c3367b352ca9cf4be6ba18eee53e0ee9fb', '2026-12-25 12:24:27.779447+00', 'approval.revoked', 'owner', 'apr-oh7xw6arkzup', '{"id":"apr-oh7xw6arkzup","engagement":"done","kind":"target","summary":"open 198.51.100.4","target":"198.51.100.4","reason":"it is next","ttl_seconds":3600,"requested":"2026-12-25T12:24:27.600308Z","requested_by":"owner","state":"revoked","expires":"2026-12-25T12:24:27.779447Z","decided":"2026-12-25T12:24:27.617599Z","decided_by":"owner","own":true,"note":"the engagement was closed"}', NULL, '\x19bf594096bbbfa972bdece8ed4abcebc81dbaf5fff90532');
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 1, '\xec1ff96f2aaaf40423d51f900999e631002e2677f08e78ab6ebd5a293343e025', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 12, '\xb22cf7efd51655736cfdbcd49c0cd90a3c8dfa17a07003707c4aa86d7f03d1a6', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 2, '\x0a67afb5cbae8c245395b94cf1e045aede4685dd6f3bc74e1700ae44523cb2c4', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 3, '\x0adf483737d4d7035d95a0d5bde2f46916ce1c99b8ac29a78e3567aca3e59294', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 4, '\xa78fb76fe3245b620e65f2fea4cf395b19590793af63d039da242c39084632a2', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 5, '\x3970a8b08013a98d6527141ba6caa919395ebf44656181fe5d2a3467ad4414c4', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 6, '\x2a2d52c9ccb8cf062537d53a7780d3e1ae438f2aee2a3a9a5fd88bb096fe9921', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 7, '\xfe15ed6d7150d03c026351e8a00763e8f4f6949cf4e2b4e47e19e77b5435e86f', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 8, '\xf71d4812ee6e83d605c4b73982f6e020f0254f7b10446c3d289cef3f1e72c07f', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 9, '\x19379650ccc7e9abf42445d8085a51451edd6f5dbb4d5876a9213db81b8d7d06', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 10, '\xfa88ed41df3a019c54d990718f5c2ee2ec8d962a0a2ee0d0fc22c3b16aaf1946', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 11, '\xd84c5aab1a7e3350164442024a757766bca507081f16be0f81ca1269f9617a3b', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 13, '\x72998e0af976cf6a1e033c073c62b853a95c20637dcb67c582468ec2b91ba743', '2026-12-25 12:24:27.828015+00', '', '', '', NULL, NULL, NULL);
INSERT INTO public.events VALUES ('eng-ijnr4hbnwda6', 14, '\xc5d12f442c53e315e5ab267448596b10efee81db9ce716bf2ba29271493b4e76', '2026-12-25 12:24:27.828015+00', 'engagement.purged', 'owner', 'eng-ijnr4hbnwda6', '{"at":"2026-12-25T12:24:27.828015Z","actor":"owner","reason":"retention","erased":{"approvals":0,"blobs":1,"chunks":0,"cleanups":0,"events":13,"findings":0,"flow_batches":0,"flow_sums":0,"flow_totals":0,"flows":0,"grants":0,"hosts":0,"issued_secrets":0,"keyrings":0,"marks":0,"proxy_requests":0,"queries":0,"revisions":1,"runs":1,"secrets":0,"services":0,"sightings":0,"snapshots":0,"sources":0,"tokens":0,"triages":0,"tried":0,"user_roles":0,"vms":1},"verdict":{"result":"in scope","allowed":0,"blocked":0,"throttled":0,"shut":0,"unaccounted":0,"live_vms":0,"violations":0}}', NULL, '\x0e02cd2a6af947d1e92c9a3b4352cc0ab015eb928378f89b');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 1, '\x5149ed85c1f00b327907fac804362b8bad0fb8cfff086ff4f7eaf58a386bfaaa', '2026-12-25 12:24:27.854568+00', 'engagement.started', 'owner', 'eng-f554hrr25on6', '{"name":"live"}', NULL, '\x3a34d1336992e2c69def4acb4e05a05b0cc0369177732684');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 2, '\xbb9cb0bf4d0a3aeb36ae519634366f57aab602b7d6d33d1e44b57e11442d2965', '2026-12-25 12:24:27.854568+00', 'revision.made', 'owner', 'eng-f554hrr25on6', '{"doc":{"source":{"id":"sha256/cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7","size":160,"sha256":"cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7"}},"number":1,"reason":""}', '[{"type":"file","id":"sha256/cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7","name":"scope.yaml","size":160,"sha256":"cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7"}]', '\xeb3e54b5e963cff6842d232ec52c97574a4a1c1c0231db8c');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 3, '\xe7748f8751d27895a7dedf323c8ab8b8f1b06635f4abe58f23e6a6cf9ca690f1', '2026-12-25 12:24:27.859009+00', 'secret.set', 'owner', 'API_KEY', '{"key":"API_KEY","actor":"owner","created":"2026-12-25T12:24:27.859009Z","expires":"2058-09-02T14:11:07.859009Z"}', NULL, '\x44ce8a26b976396b5079aa552658e6a12ec9896ab43fbc29');
INSERT INTO public.events VALUES ('server', 1, '\x2b0ad5a35622562a8bbdccfa6d90d9eb2d7669b2ba5fa6bdf887d6f37c7655c1', '2026-12-25 12:24:27.864816+00', 'worker.enrolled', 'owner', 'keeper', NULL, NULL, '\x9e6d491fdef7cb9880eaabd2360eed43e118f3d4c213d5a8');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 4, '\x458d00b029febf813cca7b22f05e619e888e3f202cd78656d19481f3ce3373b1', '2026-12-25 12:24:27.890165+00', 'vm.queued', 'owner', 'vm-u3v3u762xuit', '{"kept":true,"machine":{"toolkit":"recon","memory_mib":512,"cpus":1,"disk_mib":2048},"reason":"","ttl_seconds":28800}', NULL, '\x39b88c8d8b80c75dc74195867ebd9d9f96e6d1a5a13b9535');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 5, '\x5438e3f0aaba51a3401f38967173f121968034d299cfacf3e8a32e007ee47eea', '2026-12-25 12:24:27.899718+00', 'vm.claimed', 'worker:keeper', 'vm-u3v3u762xuit', '{"revision":1}', NULL, '\x73a4e7237e865bf2405d6322a7b770f6149518a9126f8d85');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 6, '\x14cb9f025efc90b12e3dca9a669353607a60cfb3bbded5cfe027fa909f4f1964', '2026-12-25 12:24:27.909526+00', 'revision.applied', 'worker:keeper', 'vm-u3v3u762xuit', '{"began":"2026-12-25T12:24:27.908305Z","done":"2026-12-25T12:24:27.908315Z","number":1}', NULL, '\xbec8baf817f13917e39295da1472cf07349f13813bbe720d');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 7, '\xa0cfc9761d4cf152a1e6e2f0144ceb038467121389b81964fca2e041a20adb58', '2026-12-25 12:24:27.909526+00', 'vm.started', 'worker:keeper', 'vm-u3v3u762xuit', '{"platform":{"backend":"qemu","version":"","isolation":"emulated"},"uplink":"","expires":"2058-09-02T14:11:07.908306Z"}', NULL, '\xfb53e4ddb9960ae672d12d1e41466b42614ec958c0c3a6a6');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 8, '\x3a479ed74857b955cba51a073a39f540cdd68b2f3d782d6ea2f5dea6fa956a22', '2026-12-25 12:24:27.918757+00', 'secret.issued', 'worker:keeper', 'API_KEY', '{"brokered":false,"minter":"","run":"","vm":"vm-u3v3u762xuit"}', NULL, '\xa4221ed9e7606e4ad67c9145bf79500895e4daa7cd248ab8');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 9, '\xbef6b0f2a1798ef281ef48638666f35bc32f15c30f51a983f1ee1af8de68c875', '2026-12-25 12:24:27.934478+00', 'snapshot.made', 'owner', 'snap-it6no3mhpmnd', '{"id":"snap-it6no3mhpmnd","engagement":"live","vm":"vm-u3v3u762xuit","state":"ready","actor":"owner","note":"signed in","created":"2026-12-25T12:24:27.928551Z","worker":"keeper","bytes":1048576,"held_secret":true}', NULL, '\xcd63c91445e6113d21fa4d0e5d94597663e8a692b3defd00');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 10, '\xf455e6166898892d345787d2cd453b0e3cebc35e37b9e7e413c726e42f447265', '2026-12-25 12:24:27.937428+00', 'node.marked', 'owner', 'snap-it6no3mhpmnd', '{"note":"start from here","outcome":"kept"}', NULL, '\x52bf7cf90805ee6a8cfca1b99b11d7b18886461391acf05a');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 11, '\x76c534fa9808bd5c63e0fefcf07e3946ffda0b6e52e6a21bb5c1551a88d51314', '2026-12-25 12:24:27.940972+00', 'run.queued', 'owner', 'run-4eaehqhij37d', '{"command":{"argv":["sh","probe.sh"],"env":{"PORT":"80"},"timeout_seconds":3600},"continues":"","files":[{"path":"/engage/probe.sh","id":"sha256/37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800","size":24,"sha256":"37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800"}],"reason":"","step":"","vm":"vm-u3v3u762xuit"}', NULL, '\xb45b71b8f88635485cf532738ee4dc9ce16c6e8b141db8f7');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 12, '\x8bdc4adaf0fa559353f6b93f59ad86f5ad684eb1e475c60b6bddac965b306ddd', '2026-12-25 12:24:27.952746+00', 'run.claimed', 'worker:keeper', 'run-4eaehqhij37d', '{"revision":1}', NULL, '\x8d3576ac2c12c987ec54b9b50a05ae7bd61b1c59a28b80ad');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 13, '\xe7585a9c766aa5ef4de465984f291cca0aafca77d03e8e1586979a82512316dd', '2026-12-25 12:24:27.958377+00', 'run.started', 'worker:keeper', 'run-4eaehqhij37d', '{"at":"2026-12-25T12:24:27.957298Z"}', NULL, '\x5956f0b375f578058568e3aeb95811a404411d3cff750d4b');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 14, '\x500b1af18fac9a99a9b7e241ec7d314614ba58940d6c6d7197f047cd420c5d96', '2026-12-25 12:24:27.962583+00', 'traffic', 'worker:keeper', 'vm-u3v3u762xuit', '{"batch":5,"records":1,"counters":{"allowed":2,"blocked":0,"throttled":0,"shut":0}}', '[{"type":"records","size":413,"sha256":"c6432aa5c0fd27d881bfb96210553a50b03c3358e2e2e40d38cb18bcd07fa401"}]', '\x6c85a7d9b5389b17386604f9ef727e23f28f4532e5b72098');
INSERT INTO public.events VALUES ('server', 2, '\x37ed4101b48560529e10e35db51a2f4e1cb7daf4bfd771674c7a281b1359e60d', '2026-12-25 12:24:27.967712+00', 'worker.enrolled', 'owner', 'keeper', NULL, NULL, '\x8b2b7534bb7c35f1705ef151793aaee6e689f0e51394f9db');
INSERT INTO public.events VALUES ('eng-f554hrr25on6', 15, '\x009d3c72741df2976286c350419c7211c06b19b1a95ff992bf860d4aa52ab401', '2026-12-25 12:24:27.970075+00', 'token.created', 'owner', 'tok-avpietmmklao', '{"id":"tok-avpietmmklao","name":"agent-tok-avpietmmklao","role":"agent","engagement":"live","budget":{"runs":7,"vms":25,"vm_seconds":1800000},"created":"2026-12-25T12:24:27.970075Z","created_by":"owner","expires":"2058-09-02T14:11:07.970075Z"}', NULL, '\xd610befdac7c2799b0035cfba961db6411700c5cd5694f9e');
INSERT INTO public.events VALUES ('server', 3, '\x7b3bbc978b9007659d1aef23a24cd1f6cde605aa60de85a796ed601b40e551ee', '2026-12-25 12:24:28.353539+00', 'user.created', 'owner', 'user-cdsjy4gdljnx', '{"name":"tester","sign_in":"password"}', NULL, '\x9b11d1395d670af815a25025ede4f8cbb5bc469d3621e479');
INSERT INTO public.events VALUES ('eng-2rrdmvygzy2k', 35, '\x749adc3c305a1f4aa8261909191e3f79b67a6d22d80f83293c9130ab8b07d1a4', '2026-12-25 12:24:28.353539+00', 'user.role_set', 'owner', 'user-cdsjy4gdljnx', '{"name":"tester","role":"operator"}', NULL, '\xc8af4cf225c5016df027e280aa50d866e5195e34025a3994');
INSERT INTO public.events VALUES ('server', 4, '\xd4e28995463416bafcc5bb693ce9700a1c3eff7d095c9b255799f088f8dd8273', '2026-12-25 12:24:28.771944+00', 'session.started', 'tester', 'ses-ptfhfh6p2q5t', '{"by":"password","credential":"user-cdsjy4gdljnx","from":"192.0.2.1"}', NULL, '\x851621151260ee513f61f535c68304c6d62f034601e49bd3');
INSERT INTO public.events VALUES ('server', 5, '\xc82a62a7d56bd58837f90804af3b7b2ab9cfcf1dea75dfd66928d266481a0bde', '2026-12-25 12:24:29.173941+00', 'session.refused', 'engage', 'user-cdsjy4gdljnx', '{"by":"password","from":"192.0.2.1","name":"tester"}', NULL, '\x514f502f4ca7f64b01f03e333ddf8a2fbf1198d56c313346');


--
-- Data for Name: findings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (1, 'eng-2rrdmvygzy2k', '1-d5d4653d1ef57391433e05ec8b734ea2', '192.0.2.7', 'app.example.com', '{"cves": ["CVE-2099-0002"], "port": 0, "tool": "nmap", "check": "smb-vuln-example", "title": "Flaw <one>", "address": "192.0.2.7", "variant": "Flaw <one>", "evidence": "VULNERABLE:\nFlaw <one>\n  State: VULNERABLE\n  Risk factor: HIGH\nFlaw two\n  State: LIKELY VULNERABLE\n  Risk factor: High  CVSSv2: 2.6 (LOW)", "hostname": "app.example.com", "protocol": "", "severity": "high", "references": ["https://example.com/a?b=1&c=2"]}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-ozlc5gurwkgw', 'Flaw <one>', 'flaw <one>
app.example.com (192.0.2.7)

nmap
smb-vuln-example
flaw <one>
cve-2099-0002', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (2, 'eng-2rrdmvygzy2k', '1-b0974d508d81b15b2c28f07550226ad4', '192.0.2.7', 'app.example.com', '{"cvss": 2.6, "port": 0, "tool": "nmap", "check": "smb-vuln-example", "title": "Flaw two (likely)", "address": "192.0.2.7", "variant": "Flaw two", "evidence": "VULNERABLE:\nFlaw <one>\n  State: VULNERABLE\n  Risk factor: HIGH\nFlaw two\n  State: LIKELY VULNERABLE\n  Risk factor: High  CVSSv2: 2.6 (LOW)", "hostname": "app.example.com", "protocol": "", "severity": "low"}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-ixi76jukji6d', 'Flaw two (likely)', 'flaw two (likely)
app.example.com (192.0.2.7)

nmap
smb-vuln-example
flaw two', 'low', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (3, 'eng-2rrdmvygzy2k', '1-01587908585e2095e622d15546be2630', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-306"], "port": 21, "tool": "nmap", "check": "ftp-anon", "title": "FTP allows anonymous login", "address": "192.0.2.7", "evidence": "Anonymous FTP login allowed (FTP code 230)", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "Anyone who reaches the port can log in.", "remediation": "Turn anonymous login off, unless all that it serves is meant to be public."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-oeqboii3njdf', 'FTP allows anonymous login', 'ftp allows anonymous login
app.example.com:21/tcp (192.0.2.7)

nmap
ftp-anon

cwe-306', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (4, 'eng-2rrdmvygzy2k', '1-4fd9b9a217016add66db12f6c287823e', '192.0.2.7', 'app.example.com', '{"cves": ["CVE-2099-0001"], "cvss": 9.8, "port": 22, "tool": "nmap", "check": "vulners", "title": "CVE-2099-0001 in exampled 7.4", "address": "192.0.2.7", "variant": "CVE-2099-0001", "evidence": "cpe:/a:example:exampled:7.4 matches CVE-2099-0001, CVSS 9.8", "hostname": "app.example.com", "protocol": "tcp", "severity": "critical", "references": ["https://vulners.com/cve/CVE-2099-0001"], "description": "The version that the service announces is listed in this advisory. Nothing else was tested, and distributions often fix a flaw without changing the version.", "remediation": "Confirm the installed package''s patch level, and update it."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-vogijuhbi3cc', 'CVE-2099-0001 in exampled 7.4', 'cve-2099-0001 in exampled 7.4
app.example.com:22/tcp (192.0.2.7)

nmap
vulners
cve-2099-0001
cve-2099-0001', 'critical', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (5, 'eng-2rrdmvygzy2k', '1-cb401c09cb148ddac5444771da762e7f', '192.0.2.7', 'app.example.com', '{"cvss": 3.9, "port": 22, "tool": "nmap", "check": "vulners", "title": "ADV-17 in exampled 7.4", "address": "192.0.2.7", "variant": "ADV-17", "evidence": "cpe:/a:example:exampled:7.4 matches ADV-17, CVSS 3.9", "hostname": "app.example.com", "protocol": "tcp", "severity": "low", "references": ["https://vulners.com/vendor/ADV-17"], "description": "The version that the service announces is listed in this advisory. Nothing else was tested, and distributions often fix a flaw without changing the version.", "remediation": "Confirm the installed package''s patch level, and update it."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-y2hdnbxa2iwg', 'ADV-17 in exampled 7.4', 'adv-17 in exampled 7.4
app.example.com:22/tcp (192.0.2.7)

nmap
vulners
adv-17', 'low', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (6, 'eng-2rrdmvygzy2k', '1-95b2a3c0e25caa6206f73294c5378760', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-326"], "port": 22, "tool": "nmap", "check": "ssh-hostkey", "title": "SSH host key is weak (ssh-rsa)", "address": "192.0.2.7", "variant": "ssh-rsa", "evidence": "two keys", "hostname": "app.example.com", "protocol": "tcp", "severity": "high", "description": "The key has 768 bits. Whoever breaks it can pose as the server.", "remediation": "Replace it with an Ed25519 key, or RSA of at least 3072 bits."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-xaslc5yq2cty', 'SSH host key is weak (ssh-rsa)', 'ssh host key is weak (ssh-rsa)
app.example.com:22/tcp (192.0.2.7)

nmap
ssh-hostkey
ssh-rsa
cwe-326', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (7, 'eng-2rrdmvygzy2k', '1-a4706777c46d9567281e4d359e525fcd', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-324"], "port": 8443, "tool": "nmap", "check": "ssl-cert", "title": "TLS certificate has expired", "address": "192.0.2.7", "variant": "expired", "evidence": "Subject: commonName=appliance", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "The certificate expired on 2026-12-31. Users who learn to ignore the warning will not notice an impostor.", "remediation": "Install a current certificate from an authority that clients trust, with a key of at least RSA 2048 or P-256, signed with SHA-256 or better."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-q2tbbuy4mdiz', 'TLS certificate has expired', 'tls certificate has expired
app.example.com:8443/tcp (192.0.2.7)

nmap
ssl-cert
expired
cwe-324', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (8, 'eng-2rrdmvygzy2k', '1-9d4c0866197cf157f42727cdf697e64a', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-328"], "port": 8443, "tool": "nmap", "check": "ssl-cert", "title": "TLS certificate has a weak signature", "address": "192.0.2.7", "variant": "weak-signature", "evidence": "Subject: commonName=appliance", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "It is signed with ecdsa-with-SHA1, whose hash has practical collisions.", "remediation": "Install a current certificate from an authority that clients trust, with a key of at least RSA 2048 or P-256, signed with SHA-256 or better."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-nskefpg7hv73', 'TLS certificate has a weak signature', 'tls certificate has a weak signature
app.example.com:8443/tcp (192.0.2.7)

nmap
ssl-cert
weak-signature
cwe-328', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (9, 'eng-2rrdmvygzy2k', '1-dfe43a2cf01a57ac1bf1a5a49c6f889b', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-295"], "port": 8443, "tool": "nmap", "check": "ssl-cert", "title": "TLS certificate is self-signed", "address": "192.0.2.7", "variant": "self-signed", "evidence": "Subject: commonName=appliance", "hostname": "app.example.com", "protocol": "tcp", "severity": "low", "description": "Its issuer is its own subject. A client that has not pinned it cannot tell the service from an impostor.", "remediation": "Install a current certificate from an authority that clients trust, with a key of at least RSA 2048 or P-256, signed with SHA-256 or better."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-rjnrjzg6uzg4', 'TLS certificate is self-signed', 'tls certificate is self-signed
app.example.com:8443/tcp (192.0.2.7)

nmap
ssl-cert
self-signed
cwe-295', 'low', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (10, 'eng-2rrdmvygzy2k', '1-25d862cef167026b5bdf3eb454e02b59', '192.0.2.7', 'app.example.com', '{"cves": ["CVE-2014-3566"], "cwes": ["CWE-327"], "port": 8443, "tool": "nmap", "check": "ssl-enum-ciphers", "title": "SSL 3.0 is accepted", "address": "192.0.2.7", "variant": "SSLv3", "evidence": "The service completed a SSLv3 negotiation with:\nTLS_DH_anon_WITH_AES_128_CBC_SHA (none) - F\nTLS_DHE_RSA_WITH_AES_128_CBC_SHA (dh 1024) - A\nTLS_DHE_RSA_WITH_AES_256_CBC_SHA (dh 2048) - A\nTLS_RSA_WITH_AES_128_CBC_SHA (rsa 512) - C", "hostname": "app.example.com", "protocol": "tcp", "severity": "high", "references": ["https://www.rfc-editor.org/rfc/rfc7568"], "description": "SSL 3.0 is broken: someone on the path can recover secrets, such as cookies, through its padding.", "remediation": "Offer only TLS 1.2 and 1.3."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-ftokffhn4c7m', 'SSL 3.0 is accepted', 'ssl 3.0 is accepted
app.example.com:8443/tcp (192.0.2.7)

nmap
ssl-enum-ciphers
sslv3
cve-2014-3566
cwe-327', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (11, 'eng-2rrdmvygzy2k', '1-43b1ee5161d1341b04ecd1a7ce53da89', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-327"], "port": 8443, "tool": "nmap", "check": "ssl-enum-ciphers", "title": "TLS suites without effective protection are accepted", "address": "192.0.2.7", "variant": "broken", "evidence": "SSLv3: TLS_DH_anon_WITH_AES_128_CBC_SHA (none) - F", "hostname": "app.example.com", "protocol": "tcp", "severity": "high", "description": "These suites do not encrypt, do not authenticate the server, or use keys short enough to search.", "remediation": "Offer only suites with ECDHE key exchange and AES-GCM or ChaCha20-Poly1305."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-dyew2ceplg43', 'TLS suites without effective protection are accepted', 'tls suites without effective protection are accepted
app.example.com:8443/tcp (192.0.2.7)

nmap
ssl-enum-ciphers
broken
cwe-327', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (12, 'eng-2rrdmvygzy2k', '1-3c08aa1b1c6b9cda80469e83d007e684', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-327"], "port": 8443, "tool": "nmap", "check": "ssl-enum-ciphers", "title": "TLS uses a Diffie-Hellman group under 2048 bits", "address": "192.0.2.7", "variant": "dh", "evidence": "SSLv3: TLS_DHE_RSA_WITH_AES_128_CBC_SHA (dh 1024) - A", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "A well-funded attacker can break a key exchange in a group this small, and read the session.", "remediation": "Offer only suites with ECDHE key exchange and AES-GCM or ChaCha20-Poly1305."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-fuxsccon3m6r', 'TLS uses a Diffie-Hellman group under 2048 bits', 'tls uses a diffie-hellman group under 2048 bits
app.example.com:8443/tcp (192.0.2.7)

nmap
ssl-enum-ciphers
dh
cwe-327', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (13, 'eng-2rrdmvygzy2k', '1-5c83eb1f061f76c7a19ff134a943fcc5', '192.0.2.7', 'app.example.com', '{"cwes": ["CWE-327"], "port": 8443, "tool": "nmap", "check": "ssl-enum-ciphers", "title": "TLS suites graded C or D are accepted", "address": "192.0.2.7", "variant": "grade-c-d", "evidence": "SSLv3: TLS_RSA_WITH_AES_128_CBC_SHA (rsa 512) - C", "hostname": "app.example.com", "protocol": "tcp", "severity": "medium", "description": "Nmap gives these grades for a weak key exchange or cipher.", "remediation": "Offer only suites with ECDHE key exchange and AES-GCM or ChaCha20-Poly1305."}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false, 'find-ni7uovhwzvuv', 'TLS suites graded C or D are accepted', 'tls suites graded c or d are accepted
app.example.com:8443/tcp (192.0.2.7)

nmap
ssl-enum-ciphers
grade-c-d
cwe-327', 'medium', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (14, 'eng-2rrdmvygzy2k', '1-d3d92b0ed8aa6b51912a99b5440aa611', '203.0.113.7', '', '{"port": 443, "tool": "nuclei", "check": "weak-cipher", "title": "Title of weak-cipher", "address": "203.0.113.7", "evidence": "Matched at: 203.0.113.7:443", "protocol": "tcp", "severity": "high"}', '', '2026-12-25 12:24:27.748081+00', '2026-12-25 12:24:27.748081+00', false, 'find-hcdn6bcvshk7', 'Title of weak-cipher', 'title of weak-cipher
203.0.113.7:443/tcp

nuclei
weak-cipher
', 'high', false, 'open', '', NULL);
INSERT INTO public.findings OVERRIDING SYSTEM VALUE VALUES (15, 'eng-2rrdmvygzy2k', '1-02ad6df5a51f145c9f5cd99834c10c09', '203.0.113.7', '', '{"port": 443, "tool": "manual", "title": "Default password", "address": "203.0.113.7", "protocol": "tcp", "severity": "high"}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.754529+00', '2026-12-25 12:24:27.754529+00', false, 'find-53ujdzmx6gur', 'Default password', 'default password
203.0.113.7:443/tcp

manual

', 'critical', true, 'confirmed', 'owner', '[{"run": "run-zpsjtg3rgfyu", "sha256": "f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a", "artifact": "scan.xml"}]');


--
-- Data for Name: flow_batches; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.flow_batches VALUES ('eng-2rrdmvygzy2k', 15728640, 15728643, 'vm-zuib3r4sseo5', '["2026-12-25 12:24:27.659461+00","2026-12-25 12:24:27.666864+00"]', '{run-zpsjtg3rgfyu}', '{allowed,blocked}', '{192.0.2.1,198.51.100.4,2001:db8:5::1,203.0.113.9,192.0.2.5}', '{50000,22,80,0,443}', true, true);
INSERT INTO public.flow_batches VALUES ('eng-2rrdmvygzy2k', 16777216, 16777217, 'vm-zuib3r4sseo5', '["2026-12-25 12:24:27.688109+00","2026-12-25 12:24:27.688111+00"]', '{run-zpsjtg3rgfyu,""}', '{allowed,throttled}', '{203.0.113.7,192.0.2.1}', '{443,50000,0}', true, false);
INSERT INTO public.flow_batches VALUES ('eng-f554hrr25on6', 14680064, 14680064, 'vm-u3v3u762xuit', '["2026-12-25 12:24:27.96157+00","2026-12-25 12:24:27.96157+00"]', '{run-4eaehqhij37d}', '{allowed}', '{203.0.113.7,192.0.2.1}', '{50000,80}', true, false);


--
-- Data for Name: flow_sums; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.flow_sums VALUES (15728640, 'eng-2rrdmvygzy2k', 'run-zpsjtg3rgfyu', 'allowed', '192.0.2.5', '192.0.2.1', '2026-12-25 12:24:27.659461+00', '2026-12-25 12:24:27.659461+00', 1, 2);
INSERT INTO public.flow_sums VALUES (15728641, 'eng-2rrdmvygzy2k', 'run-zpsjtg3rgfyu', 'allowed', '198.51.100.4', '192.0.2.1', '2026-12-25 12:24:27.666861+00', '2026-12-25 12:24:27.666861+00', 1, 2);
INSERT INTO public.flow_sums VALUES (15728642, 'eng-2rrdmvygzy2k', 'run-zpsjtg3rgfyu', 'allowed', '2001:db8:5::1', '192.0.2.1', '2026-12-25 12:24:27.666863+00', '2026-12-25 12:24:27.666863+00', 1, 2);
INSERT INTO public.flow_sums VALUES (15728643, 'eng-2rrdmvygzy2k', 'run-zpsjtg3rgfyu', 'blocked', '203.0.113.9', NULL, '2026-12-25 12:24:27.666864+00', '2026-12-25 12:24:27.666864+00', 1, 1);
INSERT INTO public.flow_sums VALUES (16777216, 'eng-2rrdmvygzy2k', 'run-zpsjtg3rgfyu', 'allowed', '203.0.113.7', '192.0.2.1', '2026-12-25 12:24:27.688109+00', '2026-12-25 12:24:27.688109+00', 1, 2);
INSERT INTO public.flow_sums VALUES (16777217, 'eng-2rrdmvygzy2k', '', 'throttled', NULL, NULL, '2026-12-25 12:24:27.68811+00', '2026-12-25 12:24:27.688111+00', 1, 1000);
INSERT INTO public.flow_sums VALUES (14680064, 'eng-f554hrr25on6', 'run-4eaehqhij37d', 'allowed', '203.0.113.7', '192.0.2.1', '2026-12-25 12:24:27.96157+00', '2026-12-25 12:24:27.96157+00', 1, 2);


--
-- Data for Name: flow_totals; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.flow_totals VALUES ('eng-2rrdmvygzy2k', 60, 1798201440, 8, 1, 1000, 0);
INSERT INTO public.flow_totals VALUES ('eng-2rrdmvygzy2k', 1, 1798201467, 8, 1, 1000, 0);
INSERT INTO public.flow_totals VALUES ('eng-f554hrr25on6', 60, 1798201440, 2, 0, 0, 0);
INSERT INTO public.flow_totals VALUES ('eng-f554hrr25on6', 1, 1798201467, 2, 0, 0, 0);


--
-- Data for Name: flows; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.flows VALUES (15728640, 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', 5, 'run-zpsjtg3rgfyu', 'owner', '2026-12-25 12:24:27.659461+00', '2026-12-25 12:24:27.659461+00', 'tcp', '192.0.2.5', 443, 'app.example.com', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 3, 1, 44, 1, 40);
INSERT INTO public.flows VALUES (15728641, 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', 5, 'run-zpsjtg3rgfyu', 'owner', '2026-12-25 12:24:27.666861+00', '2026-12-25 12:24:27.666861+00', 'tcp', '198.51.100.4', 22, '', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 3, 1, 44, 1, 40);
INSERT INTO public.flows VALUES (15728642, 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', 5, 'run-zpsjtg3rgfyu', 'owner', '2026-12-25 12:24:27.666863+00', '2026-12-25 12:24:27.666863+00', 'tcp', '2001:db8:5::1', 80, '', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 3, 1, 44, 1, 40);
INSERT INTO public.flows VALUES (15728643, 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', 5, 'run-zpsjtg3rgfyu', 'owner', '2026-12-25 12:24:27.666864+00', '2026-12-25 12:24:27.666864+00', 'tcp', '203.0.113.9', 80, '', '240.0.0.2', 40000, NULL, 0, 'guest', false, 'blocked', 'target', 0, '', 3, 1, 44, 0, 0);
INSERT INTO public.flows VALUES (16777216, 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', 6, 'run-zpsjtg3rgfyu', 'owner', '2026-12-25 12:24:27.688109+00', '2026-12-25 12:24:27.688109+00', 'tcp', '203.0.113.7', 443, '', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 3, 1, 44, 1, 40);
INSERT INTO public.flows VALUES (16777217, 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', 6, '', 'owner', '2026-12-25 12:24:27.68811+00', '2026-12-25 12:24:27.688111+00', '', NULL, 0, '', NULL, 0, NULL, 0, '', true, 'throttled', '', 0, '', 0, 1000, 0, 0, 0);
INSERT INTO public.flows VALUES (14680064, 'eng-f554hrr25on6', 'vm-u3v3u762xuit', 5, 'run-4eaehqhij37d', 'owner', '2026-12-25 12:24:27.96157+00', '2026-12-25 12:24:27.96157+00', 'tcp', '203.0.113.7', 80, '', '240.0.0.2', 40000, '192.0.2.1', 50000, 'guest', false, 'allowed', 'target', 0, '', 1, 1, 44, 1, 40);


--
-- Data for Name: grants; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.grants VALUES ('eng-f554hrr25on6', 'keeper', '2026-12-25 12:24:57.952746+00', 1000, 1000, 0, 0, '0001-01-01 00:00:00+00');


--
-- Data for Name: hosts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.hosts OVERRIDING SYSTEM VALUE VALUES (1, 'eng-2rrdmvygzy2k', '1-1766b0d81f58fe6ad83345607cc7e320', '192.0.2.7', 'app.example.com', '{"up": true, "mac": "02:00:00:00:00:07", "names": ["app.example.com", "rev7.example.net"], "vendor": "Société Test", "address": "192.0.2.7", "scripts": [{"id": "smb-vuln-example", "output": "VULNERABLE:\nFlaw <one>\n  State: VULNERABLE\n  Risk factor: HIGH\nFlaw two\n  State: LIKELY VULNERABLE\n  Risk factor: High  CVSSv2: 2.6 (LOW)"}, {"id": "smb2-security-mode", "output": "311: \n  Message signing enabled and required"}], "port_states": {"open": 4, "closed": 1022, "open|filtered": 1}}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false);


--
-- Data for Name: issued_secrets; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.issued_secrets OVERRIDING SYSTEM VALUE VALUES (1, 'eng-f554hrr25on6', 'vm-u3v3u762xuit', '', 'API_KEY', 1, false, '\x01fb122aec1b8362aa0b74ca144d316cf6437418564276c8776d63c9c10305886408f9e8f200b0b89ca800d4743a1279f2ef802ce98fd165e353f2447c6a507b89');


--
-- Data for Name: keyrings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.keyrings VALUES ('eng-f554hrr25on6', '\x01b9d240d396840cadfd6f0da565b38f06c6ef9399b5edfc9232d9dd638d03e3e88e84d4bfe39a0ba4a8e0aeed35fffa4ea61ef89fd900500791725de970706c88f49e04b29073aedf2a34d3ef3ba3527d7ec4a3759d5f7061110a73fb39530ada06ed68abf69b654588f3d6e5776bb2bf7c65c2bb79becbf21ee428bda2e2c1470a51378aed254f13b403201e5645cccc9d4a74a9dee202421933934a5f5448b7526f0656900ff0bd762016600b34018c93fe0cafb5ada8889dd4d68a7d6d32f6b92c23be89cb1a4df7aeafe2cc54b4175fe93844f1e6c18c9a5d2b994bf98aa5dcfee0431b2a2980402f5a1d8b2824cbf7518864be789262f362630de288a79507b3d2334980c46429d93b91010b7ec61ddd1b5f011b2df935c0f3923fe37118c530cfaef5b0951d2827038d10ed3c3959d6ea9eb096fc5d4b5998825040acfc583fdac2c875bbb5b5ad439868793f2b8067c7fa8e2ee9cd31410146e577de9740cc9ec9b7173347bb397bee88092ca82fd2afe050686b935201eb359f24ecbb8aa46fe910413118185532c787ec3b0955ac835f84f16b7fcde66e9f8ec44504802fb577fad504417289396e70894894f3536df7a89a847235139ffea39febb22c685321d2e16e9f41848bafc6cc248b1433f044b23891c2ec8ea56c5fbd786af87bbdbb8c664eb0745c98c84a0cf93e5bef884f15b1d6eee8d8ca82c0c662bb195fda5b23b8509628433c1728fb6a0501e287b8d9c42f2f27e75880579c6e4d58f0cb7d0e78b876f1ff20a59f13387c6a588e21b176cfda83489651904d9812bdc2af6c3d67df5d0f03f1b4d9cc915f682cdee6b520c56668495714ba8df6446d21beb643359be5f0f8bf3291a297eaef7aa2525f81ba06d4d0cb03a3d5c5c0e61d549c87836e015f8c559487ba10e2193522a08f1633f84cb6a4939d9f90a15029a71f128ce7fc81ec25f1ccb1451a090c6598536478834835f2bcc4c8d0b3488c4436ac5774d3c7b6727625cfc0582e8aaf1a2646236cedb835ecc30544229b96422c16747734e2b74de324fcfaec6a123cb295c4f73c9d229fcc5288aa0629a5db839c67d3b756b2478baccdbd7a0b529e2be19f9f775eabc89801bfcd4209abfe90dec5e62d94418a5fb5148420c391cc54d0b0fa96724ae8fd951be4db358e8188e2adb98008372df0007a0502b1ad27ce22e15a06ea7b93f3837999e09c774562d017e2d7c48cf9e9d51bf676249f41ae86d227c510650298e5e08f2498fbe9f84bc26c03c6140abf4a13ce33069f1022b6d0223954ec6c14e69a52bc02e3061a64cc48033294196d433476fa2ed945e0a40eed5b1d5d8bac5431f9eaf37062f68975cefa49760e6abc65ab3978892e4483b303575bb195e97e73cd9c620ec8abdb15c85af4a418f4f584cebf44a4c05ddbb182676d2e3f02660daefd61db12450b7f56e9243c69b30428c510a583633f9cfe7666020132f4e79d1f432c199cad432ffe1bedafd8', 1, 0);


--
-- Data for Name: log_heads; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.log_heads VALUES ('eng-f554hrr25on6', 15, '\x2765e6c317109dd00753cc09a49ef065523d579c63191dae79b0001b539f9759bfeb42be1a00ddac972fe5bb6cf162e3341cc77334ced8f71f9c20023ba5a8de53c7bf83eb59ce8a283262f8e265f32bfeebe3708fb3187b784ba1c38bd80a70009d3c72741df2976286c350419c7211c06b19b1a95ff992bf860d4aa52ab401');
INSERT INTO public.log_heads VALUES ('eng-2rrdmvygzy2k', 35, '\xf0a0f929101068c6c0894816b4d2b9159e2a2e4f1c880fd3f95f6883608fc2331b681f59db0f951bf6ef16f2dc46844007ef4b184efb33e479a26da8d0d72030749adc3c305a1f4aa8261909191e3f79b67a6d22d80f83293c9130ab8b07d1a4');


--
-- Data for Name: logs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.logs VALUES ('eng-ijnr4hbnwda6', 14);
INSERT INTO public.logs VALUES ('eng-f554hrr25on6', 15);
INSERT INTO public.logs VALUES ('eng-2rrdmvygzy2k', 35);
INSERT INTO public.logs VALUES ('server', 5);


--
-- Data for Name: marks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.marks VALUES ('eng-f554hrr25on6', 'snap-it6no3mhpmnd', 'start from here', 'kept');


--
-- Data for Name: proxy_requests; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.proxy_requests VALUES (14680064, 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', 4, '', '2026-12-25 12:24:27.659463+00', 'api.example.com', 443, false, 'GET', '', false, NULL, 0, false, false, NULL, 'blocked', '', 0, '', 3, 1);


--
-- Data for Name: queries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.queries VALUES (14680064, 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', 4, '', '2026-12-25 12:24:27.659462+00', 'app.example.com', 'A', 'allowed', 0, '', 3, '', '{192.0.2.5}', NULL, false, 1);


--
-- Data for Name: requests; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.requests VALUES ('\x6b6579', '\x72657175657374', '2100-01-01 00:00:00+00', 'SCNGPDTL3ZNJKHJW5SMDGSSPTL', '2026-12-25 12:24:29.177481+00', false, '\x6669727374');


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.revisions VALUES ('eng-2rrdmvygzy2k', 1, '2026-12-25 12:24:27.519003+00', 'owner', '', '{"source": {"id": "sha256/6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407", "size": 160, "sha256": "6409ae81a42436476a8355fd52722f89a25b6c119def053e7af8f5b27f3e6407"}}');
INSERT INTO public.revisions VALUES ('eng-2rrdmvygzy2k', 2, '2026-12-25 12:24:27.593022+00', 'owner', 'one more host', '{"source": {"id": "sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f", "size": 201, "sha256": "6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}}');
INSERT INTO public.revisions VALUES ('eng-2rrdmvygzy2k', 3, '2026-12-25 12:24:27.617599+00', 'owner', 'apr-oh7xw6arkzup is granted', '{"source": {"id": "sha256/6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f", "size": 201, "sha256": "6d3ee9fd10a6c156f050cd93aff2917d496609db65b014032d1090087cc86b6f"}, "approved": [{"id": "apr-oh7xw6arkzup", "until": "2026-12-25T13:24:27.617599Z", "target": "198.51.100.4"}]}');
INSERT INTO public.revisions VALUES ('eng-f554hrr25on6', 1, '2026-12-25 12:24:27.854568+00', 'owner', '', '{"source": {"id": "sha256/cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7", "size": 160, "sha256": "cccebcd6f2e4728b129c6016e12eca6684389dc00ff19dfe92f479ad783ba2a7"}}');


--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (1, 'run-zpsjtg3rgfyu', 'eng-2rrdmvygzy2k', 'vm-zuib3r4sseo5', '{nmap,-sV,203.0.113.7}', NULL, NULL, '', 0, false, NULL, 0, NULL, '', NULL, 'owner', 'owner', '', '', '2026-12-25 12:24:27.625961+00', 'finished', '', NULL, 'n', 0, '', 3, '2026-12-25 12:24:27.653279+00', '2026-12-25 12:24:27.704529+00', 0, '{blocked,throttled}', 2, 13, 10, '\x736861036a09e667bb67ae853c6ef372a54ff53a510e527f9b05688c1f83d9ab5be0cd193434332f746370206f70656e0a000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000d', '\x736861036a09e667bb67ae853c6ef372a54ff53a510e527f9b05688c1f83d9ab5be0cd1961207761726e696e670a000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000a', '[{"name": "scan.xml", "size": 4741, "sha256": "f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a"}]');
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (3, 'run-4eaehqhij37d', 'eng-f554hrr25on6', 'vm-u3v3u762xuit', '{sh,probe.sh}', '{"PORT": "80"}', NULL, '', 3600, false, NULL, 0, '[{"id": "sha256/37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800", "path": "/engage/probe.sh", "size": 24, "sha256": "37c51a8695d812ad0e6bf459d665848d8c5534c6d2ee887060ea9750c1cb9800"}]', '', NULL, 'owner', 'owner', '', '', '2026-12-25 12:24:27.940972+00', 'running', '', '2026-12-25 12:24:27.948143+00', '3NLMAVK4ZXZXO7PDD4HNQ2P4LF', 3, '', 1, '2026-12-25 12:24:27.957298+00', NULL, NULL, '{}', 1, 20, 0, '\x736861036a09e667bb67ae853c6ef372a54ff53a510e527f9b05688c1f83d9ab5be0cd196265666f72652074686520757067726164652c2000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000014', NULL, '[]');


--
-- Data for Name: schema_versions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.schema_versions VALUES (1, 0, true, '2026-12-25 12:24:27.316087');
INSERT INTO public.schema_versions VALUES (2, 1, true, '2026-12-25 12:24:27.325547');
INSERT INTO public.schema_versions VALUES (3, 2, true, '2026-12-25 12:24:27.38291');
INSERT INTO public.schema_versions VALUES (4, 3, true, '2026-12-25 12:24:27.414973');
INSERT INTO public.schema_versions VALUES (5, 4, true, '2026-12-25 12:24:27.449436');
INSERT INTO public.schema_versions VALUES (6, 5, true, '2026-12-25 12:24:27.468352');
INSERT INTO public.schema_versions VALUES (7, 6, true, '2026-12-25 12:24:27.485958');


--
-- Data for Name: secrets; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.secrets OVERRIDING SYSTEM VALUE VALUES (1, 'eng-f554hrr25on6', 'API_KEY', '', NULL, '', 'owner', '2026-12-25 12:24:27.859009+00', '2058-09-02 14:11:07.859009+00', '\x016d946633deeccd2705f729662e33087b6c0334d1c721f3b4696673cdf7f37dc5ad7d114b803e4108db963471ea510e42abeca3b5ae91b00c49c69f410f55f86f');


--
-- Data for Name: services; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.services OVERRIDING SYSTEM VALUE VALUES (1, 'eng-2rrdmvygzy2k', '1-844c3922f57a0ddb382f9515aaafef3a', '192.0.2.7', 'app.example.com', '{"name": "ftp", "port": 21, "probed": true, "address": "192.0.2.7", "product": "Café FTP", "scripts": [{"id": "ftp-anon", "output": "Anonymous FTP login allowed (FTP code 230)"}], "version": "1.2", "hostname": "app.example.com", "protocol": "tcp"}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false);
INSERT INTO public.services OVERRIDING SYSTEM VALUE VALUES (2, 'eng-2rrdmvygzy2k', '1-cda24990fc1d5c101694eb86680d116b', '192.0.2.7', 'app.example.com', '{"cpes": ["cpe:/a:example:exampled:7.4"], "name": "ssh", "port": 22, "probed": true, "address": "192.0.2.7", "product": "exampled", "scripts": [{"id": "vulners", "output": "cpe:/a:example:exampled:7.4: \n  CVE-2099-0001 9.8"}, {"id": "ssh-hostkey", "output": "two keys"}], "version": "7.4", "hostname": "app.example.com", "protocol": "tcp"}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false);
INSERT INTO public.services OVERRIDING SYSTEM VALUE VALUES (3, 'eng-2rrdmvygzy2k', '1-460ddae5078340f6194251bebb74771d', '192.0.2.7', 'app.example.com', '{"tls": true, "name": "http", "port": 8443, "probed": true, "address": "192.0.2.7", "scripts": [{"id": "ssl-cert", "output": "Subject: commonName=appliance"}, {"id": "ssl-enum-ciphers", "output": "least strength: F"}, {"id": "http-git", "output": "ERROR: Script execution failed (use -d to debug)"}], "hostname": "app.example.com", "protocol": "tcp"}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false);
INSERT INTO public.services OVERRIDING SYSTEM VALUE VALUES (4, 'eng-2rrdmvygzy2k', '1-01376e697c38422d2aa6d282a54d18f8', '192.0.2.7', 'app.example.com', '{"name": "domain", "port": 53, "address": "192.0.2.7", "hostname": "app.example.com", "protocol": "udp"}', 'run-zpsjtg3rgfyu', '2026-12-25 12:24:27.714132+00', '2026-12-25 12:24:27.714132+00', false);


--
-- Data for Name: sessions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sessions VALUES ('ses-ptfhfh6p2q5t', '\xb0d8a3e7d99cf60f387c8fbf16ff3c39ec7bca3a44ba1c9649710807cc543cc2', false, 'user-cdsjy4gdljnx', NULL, '', '2100-01-01 00:00:00+00');


--
-- Data for Name: sightings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-1766b0d81f58fe6ad83345607cc7e320', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-844c3922f57a0ddb382f9515aaafef3a', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-cda24990fc1d5c101694eb86680d116b', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-460ddae5078340f6194251bebb74771d', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-01376e697c38422d2aa6d282a54d18f8', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-d5d4653d1ef57391433e05ec8b734ea2', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-b0974d508d81b15b2c28f07550226ad4', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-01587908585e2095e622d15546be2630', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-4fd9b9a217016add66db12f6c287823e', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-cb401c09cb148ddac5444771da762e7f', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-95b2a3c0e25caa6206f73294c5378760', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-a4706777c46d9567281e4d359e525fcd', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-9d4c0866197cf157f42727cdf697e64a', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-dfe43a2cf01a57ac1bf1a5a49c6f889b', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-25d862cef167026b5bdf3eb454e02b59', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-43b1ee5161d1341b04ecd1a7ce53da89', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-3c08aa1b1c6b9cda80469e83d007e684', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-5c83eb1f061f76c7a19ff134a943fcc5', 'src-amittjv22hc3');
INSERT INTO public.sightings VALUES ('eng-2rrdmvygzy2k', '1-d3d92b0ed8aa6b51912a99b5440aa611', 'src-htmyrjlotsmk');


--
-- Data for Name: sign_in_attempts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sign_in_attempts VALUES ('\x9bba5c53a0545e0c80184b946153c9f58387e3bd1d4ee35740f29ac2e718b019', '192.0.2.1', '2026-12-25 12:24:28.778431+00');


--
-- Data for Name: snapshots; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.snapshots OVERRIDING SYSTEM VALUE VALUES (1, 'snap-it6no3mhpmnd', 'eng-f554hrr25on6', 'vm-u3v3u762xuit', 'ready', 'owner', 'signed in', '2026-12-25 12:24:27.928551+00', 'keeper', 1048576, NULL, true, false);


--
-- Data for Name: sources; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sources OVERRIDING SYSTEM VALUE VALUES (1, 'src-amittjv22hc3', 'eng-2rrdmvygzy2k', 'run-zpsjtg3rgfyu/out/0', 'run-zpsjtg3rgfyu', 'scan.xml', 4741, 'f7cc8b1fe4099984f0857359d1a4e918b852edfe45cbb2b949b402aa600b446a', 'owner', '2026-12-25 12:24:27.714132+00', '{"format": "nmap", "partial": false, "findings": 13, "services": 4, "warnings": []}');
INSERT INTO public.sources OVERRIDING SYSTEM VALUE VALUES (2, 'src-htmyrjlotsmk', 'eng-2rrdmvygzy2k', 'import/src-htmyrjlotsmk', '', 'report', 156, 'fa12b6dac480a18f41562000dfe1112c4ecaf69de5ec908e7b2cfbb854d8cb26', 'owner', '2026-12-25 12:24:27.748081+00', '{"format": "nuclei", "partial": false, "findings": 1, "services": 0, "warnings": []}');


--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tokens OVERRIDING SYSTEM VALUE VALUES (1, 'tok-avpietmmklao', '\x1301357414a9e984c9bc7dd963fa8d711dd994bb6a08ffcdcac9054f4c60f426', 'agent-tok-avpietmmklao', 'tok-avpietmmklao', 'agent', 'eng-f554hrr25on6', '{"vms": 25, "runs": 7, "vm_seconds": 1800000}', '2026-12-25 12:24:27.970075+00', 'owner', '2058-09-02 14:11:07.970075+00', NULL);


--
-- Data for Name: triages; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.triages OVERRIDING SYSTEM VALUE VALUES (1, 'eng-2rrdmvygzy2k', 'find-53ujdzmx6gur', '2026-12-25 12:24:27.760213+00', 'owner', 'confirmed', 'critical', 'It gives an admin''s rights.', NULL);


--
-- Data for Name: tried; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tried VALUES ('eng-2rrdmvygzy2k', '{run-zpsjtg3rgfyu}', '203.0.113.9', 'tcp', 'blocked', false, '{[80,81)}', '\x893e890a82062916e50f0734d1b852f3dea561a6aa73b10da739779687a4e3b8');
INSERT INTO public.tried VALUES ('eng-2rrdmvygzy2k', '{run-zpsjtg3rgfyu}', '2001:db8:5::1', 'tcp', 'allowed', true, '{[80,81)}', '\x893e890a82062916e50f0734d1b852f3dea561a6aa73b10da739779687a4e3b8');
INSERT INTO public.tried VALUES ('eng-2rrdmvygzy2k', '{run-zpsjtg3rgfyu}', '198.51.100.4', 'tcp', 'allowed', true, '{[22,23)}', '\xee6afdb192f21fae08c6a58c425df5fcbca956da06249e295d49fbf33462f6f3');
INSERT INTO public.tried VALUES ('eng-2rrdmvygzy2k', '{run-zpsjtg3rgfyu}', 'app.example.com', 'tcp', 'allowed', true, '{[443,444)}', '\x1081941f1276d1faf4074da5b735e204e9e93a79c7659dd2a51b819382fae57d');
INSERT INTO public.tried VALUES ('eng-2rrdmvygzy2k', '{run-zpsjtg3rgfyu}', '192.0.2.5', 'tcp', 'allowed', true, '{[443,444)}', '\x1081941f1276d1faf4074da5b735e204e9e93a79c7659dd2a51b819382fae57d');


--
-- Data for Name: user_roles; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.user_roles VALUES ('user-cdsjy4gdljnx', 'eng-2rrdmvygzy2k', 'operator');


--
-- Data for Name: users; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (1, 'user-cdsjy4gdljnx', 'tester', 'password', '$argon2id$v=19$m=65536,t=3,p=1$hHhD34EDWSFGpj2K2GI0PQ$NeOHZ/thsJ+zB2nxEVbU23MW6KUYKzhOlco+YRlNUcI', NULL, 'user-cdsjy4gdljnx', '', false, '2026-12-25 12:24:28.353539+00', 'owner', '2026-12-25 12:24:28.771944+00');


--
-- Data for Name: vms; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.vms OVERRIDING SYSTEM VALUE VALUES (3, 'vm-u3v3u762xuit', 'eng-f554hrr25on6', 'recon', '', 512, 1, 2048, '', '{API_KEY}', false, false, true, false, '08:00:00', '{"path": "web"}', 'owner', 'owner', '2026-12-25 12:24:27.890165+00', 'running', '', 'keeper', '2026-12-25 12:24:27.894618+00', 'ZXJ2HNH4R7QLGWNWZISXVUHVHN', 2, '', '2026-12-25 12:24:27.908332+00', '2058-09-02 14:11:07.908306+00', NULL, '{"backend": "qemu", "version": "", "isolation": "emulated"}', 5, '{"shut": 0, "allowed": 2, "blocked": 0, "throttled": 0}', '{"shut": 0, "allowed": 2, "blocked": 0, "throttled": 0}', 0, 0, false);
INSERT INTO public.vms OVERRIDING SYSTEM VALUE VALUES (1, 'vm-zuib3r4sseo5', 'eng-2rrdmvygzy2k', 'recon', '', 512, 1, 2048, '', NULL, false, false, false, false, '00:00:00', NULL, 'owner', 'owner', '2026-12-25 12:24:27.625961+00', 'ended', 'its run ended', 'w1', NULL, 'n', 0, '', '2026-12-25 12:24:27.653271+00', '0001-01-01 00:00:00+00', '2026-12-25 12:24:27.735211+00', '{"backend": "", "version": "", "isolation": ""}', 12, '{"shut": 0, "allowed": 8, "blocked": 1, "throttled": 1000}', '{"shut": 0, "allowed": 8, "blocked": 1, "throttled": 1000}', 0, 0, true);


--
-- Data for Name: webhooks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.webhooks VALUES ('webhook');


--
-- Data for Name: workers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.workers VALUES ('w1', '\x', '{}', true, false, '2026-12-25 13:24:27.651323+00');
INSERT INTO public.workers VALUES ('keeper', '\x5df526cbf2da5b54b22402a5544215da41c3085cd4fe537f7e0bd5f70a3d6bab', '{"pid": 0, "host": "", "pooled": 0, "uplinks": ["host"], "capacity": 1, "platform": {"backend": "", "version": "", "isolation": "emulated"}, "toolkits": ["recon"], "memory_mib": 1048576}', false, false, '2026-12-25 12:24:27.88048+00');


--
-- Name: approvals_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.approvals_n_seq', 1, true);


--
-- Name: cleanups_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.cleanups_n_seq', 1, true);


--
-- Name: engagements_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.engagements_n_seq', 3, true);


--
-- Name: findings_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.findings_n_seq', 15, true);


--
-- Name: grant_serials; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.grant_serials', 4, true);


--
-- Name: hosts_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.hosts_n_seq', 1, true);


--
-- Name: issued_secrets_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.issued_secrets_n_seq', 1, true);


--
-- Name: runs_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.runs_n_seq', 3, true);


--
-- Name: schema_versions_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.schema_versions_id_seq', 7, true);


--
-- Name: secrets_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.secrets_n_seq', 1, true);


--
-- Name: services_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.services_n_seq', 4, true);


--
-- Name: snapshots_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.snapshots_n_seq', 2, true);


--
-- Name: sources_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.sources_n_seq', 2, true);


--
-- Name: tokens_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.tokens_n_seq', 1, true);


--
-- Name: triages_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.triages_n_seq', 1, true);


--
-- Name: users_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.users_n_seq', 1, true);


--
-- Name: vms_n_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.vms_n_seq', 3, true);


--
-- Name: approvals approvals_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_n_key UNIQUE (n);


--
-- Name: approvals approvals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);


--
-- Name: blobs blobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (engagement_id, id, part);


--
-- Name: chunks chunks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_pkey PRIMARY KEY (run, number);


--
-- Name: cleanups cleanups_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.cleanups
    ADD CONSTRAINT cleanups_pkey PRIMARY KEY (id);


--
-- Name: deliveries deliveries_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (webhook, log);


--
-- Name: engagements engagements_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.engagements
    ADD CONSTRAINT engagements_n_key UNIQUE (n);


--
-- Name: engagements engagements_name_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.engagements
    ADD CONSTRAINT engagements_name_key UNIQUE (name);


--
-- Name: engagements engagements_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.engagements
    ADD CONSTRAINT engagements_pkey PRIMARY KEY (id);


--
-- Name: events events_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (log, number);


--
-- Name: findings findings_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_id_key UNIQUE (id);


--
-- Name: findings findings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (engagement_id, key);


--
-- Name: flow_batches flow_batches_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.flow_batches
    ADD CONSTRAINT flow_batches_pkey PRIMARY KEY (engagement_id, last_n);


--
-- Name: flow_sums flow_sums_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.flow_sums
    ADD CONSTRAINT flow_sums_pkey PRIMARY KEY (engagement_id, n);


--
-- Name: flow_totals flow_totals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.flow_totals
    ADD CONSTRAINT flow_totals_pkey PRIMARY KEY (engagement_id, grain, second);


--
-- Name: flows flows_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.flows
    ADD CONSTRAINT flows_pkey PRIMARY KEY (engagement_id, n);


--
-- Name: grants grants_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (engagement_id, worker);


--
-- Name: hosts hosts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (engagement_id, key);


--
-- Name: issued_secrets issued_secrets_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.issued_secrets
    ADD CONSTRAINT issued_secrets_n_key UNIQUE (n);


--
-- Name: issued_secrets issued_secrets_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.issued_secrets
    ADD CONSTRAINT issued_secrets_pkey PRIMARY KEY (vm, run, key);


--
-- Name: keyrings keyrings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.keyrings
    ADD CONSTRAINT keyrings_pkey PRIMARY KEY (engagement_id);


--
-- Name: log_heads log_heads_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.log_heads
    ADD CONSTRAINT log_heads_pkey PRIMARY KEY (log);


--
-- Name: logs logs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (id);


--
-- Name: marks marks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (node);


--
-- Name: proxy_requests proxy_requests_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.proxy_requests
    ADD CONSTRAINT proxy_requests_pkey PRIMARY KEY (engagement_id, n);


--
-- Name: queries queries_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.queries
    ADD CONSTRAINT queries_pkey PRIMARY KEY (engagement_id, n);


--
-- Name: requests requests_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);


--
-- Name: revisions revisions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (engagement_id, number);


--
-- Name: runs runs_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_n_key UNIQUE (n);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);


--
-- Name: schema_versions schema_versions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (id);


--
-- Name: secrets secrets_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_n_key UNIQUE (n);


--
-- Name: secrets secrets_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (engagement_id, key);


--
-- Name: services services_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.services
    ADD CONSTRAINT services_pkey PRIMARY KEY (engagement_id, key);


--
-- Name: sessions sessions_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_hash_key UNIQUE (hash);


--
-- Name: sessions sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);


--
-- Name: sightings sightings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (source, key);


--
-- Name: snapshots snapshots_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_n_key UNIQUE (n);


--
-- Name: snapshots snapshots_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (id);


--
-- Name: sources sources_engagement_id_blob_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_engagement_id_blob_key UNIQUE (engagement_id, blob);


--
-- Name: sources sources_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_n_key UNIQUE (n);


--
-- Name: sources sources_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (id);


--
-- Name: tokens tokens_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);


--
-- Name: tokens tokens_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_n_key UNIQUE (n);


--
-- Name: tokens tokens_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);


--
-- Name: triages triages_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.triages
    ADD CONSTRAINT triages_pkey PRIMARY KEY (finding, n);


--
-- Name: user_roles user_roles_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.user_roles
    ADD CONSTRAINT user_roles_pkey PRIMARY KEY (user_id, engagement_id);


--
-- Name: users users_identity_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_identity_key UNIQUE (identity);


--
-- Name: users users_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_n_key UNIQUE (n);


--
-- Name: users users_name_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_name_key UNIQUE (name);


--
-- Name: users users_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);


--
-- Name: vms vms_n_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.vms
    ADD CONSTRAINT vms_n_key UNIQUE (n);


--
-- Name: vms vms_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.vms
    ADD CONSTRAINT vms_pkey PRIMARY KEY (id);


--
-- Name: webhooks webhooks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);


--
-- Name: workers workers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);


--
-- Name: approvals_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX approvals_engagement_id_n_idx ON public.approvals USING btree (engagement_id, n);


--
-- Name: approvals_live; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX approvals_live ON public.approvals USING btree (expires) WHERE (state = ANY (ARRAY['pending'::text, 'granted'::text]));


--
-- Name: cleanups_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX cleanups_engagement_id_n_idx ON public.cleanups USING btree (engagement_id, n);


--
-- Name: events_about; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_about ON public.events USING btree (log, kind, subject) WHERE (kind <> 'traffic'::text);


--
-- Name: events_listed; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_listed ON public.events USING btree (log, number) WHERE (kind <> 'traffic'::text);


--
-- Name: findings_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX findings_engagement_id_n_idx ON public.findings USING btree (engagement_id, n);


--
-- Name: flow_batches_during_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX flow_batches_during_idx ON public.flow_batches USING gist (during);


--
-- Name: flow_batches_fresh; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX flow_batches_fresh ON public.flow_batches USING btree (engagement_id, last_n) WHERE (NOT folded);


--
-- Name: flows_refused; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX flows_refused ON public.flows USING btree (vm, last) WHERE (verdict <> 'allowed'::text);


--
-- Name: hosts_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX hosts_engagement_id_n_idx ON public.hosts USING btree (engagement_id, n);


--
-- Name: issued_secrets_engagement_id_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX issued_secrets_engagement_id_idx ON public.issued_secrets USING btree (engagement_id);


--
-- Name: proxy_requests_refused; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX proxy_requests_refused ON public.proxy_requests USING btree (vm, at) WHERE (verdict <> 'allowed'::text);


--
-- Name: queries_refused; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX queries_refused ON public.queries USING btree (vm, at) WHERE (verdict <> 'allowed'::text);


--
-- Name: requests_created_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX requests_created_idx ON public.requests USING btree (created);


--
-- Name: runs_active; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_active ON public.runs USING btree (vm) WHERE (ended IS NULL);


--
-- Name: runs_actor_id_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_actor_id_idx ON public.runs USING btree (actor_id);


--
-- Name: runs_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_engagement_id_n_idx ON public.runs USING btree (engagement_id, n);


--
-- Name: runs_vm_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_vm_idx ON public.runs USING btree (vm);


--
-- Name: services_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX services_engagement_id_n_idx ON public.services USING btree (engagement_id, n);


--
-- Name: sightings_engagement_id_key_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sightings_engagement_id_key_idx ON public.sightings USING btree (engagement_id, key);


--
-- Name: sign_in_attempts_at_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sign_in_attempts_at_idx ON public.sign_in_attempts USING btree (at);


--
-- Name: sign_in_attempts_name_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sign_in_attempts_name_idx ON public.sign_in_attempts USING btree (name);


--
-- Name: sign_in_attempts_source_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sign_in_attempts_source_idx ON public.sign_in_attempts USING btree (source);


--
-- Name: snapshots_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX snapshots_engagement_id_n_idx ON public.snapshots USING btree (engagement_id, n);


--
-- Name: sources_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sources_engagement_id_n_idx ON public.sources USING btree (engagement_id, n);


--
-- Name: sources_run_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sources_run_idx ON public.sources USING btree (run);


--
-- Name: triages_engagement_id_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX triages_engagement_id_idx ON public.triages USING btree (engagement_id);


--
-- Name: tried_engagement_id_host_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tried_engagement_id_host_idx ON public.tried USING btree (engagement_id, host);


--
-- Name: vms_actor_id_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX vms_actor_id_idx ON public.vms USING btree (actor_id);


--
-- Name: vms_alive; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX vms_alive ON public.vms USING btree (engagement_id, n) WHERE (ended IS NULL);


--
-- Name: vms_engagement_id_n_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX vms_engagement_id_n_idx ON public.vms USING btree (engagement_id, n);


--
-- Name: vms_held; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX vms_held ON public.vms USING btree (worker) WHERE (ended IS NULL);


--
-- Name: approvals approvals_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: blobs blobs_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: chunks chunks_run_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_run_fkey FOREIGN KEY (run) REFERENCES public.runs(id);


--
-- Name: cleanups cleanups_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.cleanups
    ADD CONSTRAINT cleanups_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: deliveries deliveries_webhook_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_webhook_fkey FOREIGN KEY (webhook) REFERENCES public.webhooks(id) ON DELETE CASCADE;


--
-- Name: events events_log_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_log_fkey FOREIGN KEY (log) REFERENCES public.logs(id);


--
-- Name: findings findings_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: grants grants_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: hosts hosts_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: issued_secrets issued_secrets_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.issued_secrets
    ADD CONSTRAINT issued_secrets_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: keyrings keyrings_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.keyrings
    ADD CONSTRAINT keyrings_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: marks marks_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: revisions revisions_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: runs runs_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: runs runs_vm_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_vm_fkey FOREIGN KEY (vm) REFERENCES public.vms(id);


--
-- Name: secrets secrets_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: services services_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.services
    ADD CONSTRAINT services_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: sessions sessions_user_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);


--
-- Name: snapshots snapshots_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: snapshots snapshots_vm_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_vm_fkey FOREIGN KEY (vm) REFERENCES public.vms(id);


--
-- Name: sources sources_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: tokens tokens_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: triages triages_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.triages
    ADD CONSTRAINT triages_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: user_roles user_roles_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.user_roles
    ADD CONSTRAINT user_roles_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- Name: user_roles user_roles_user_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.user_roles
    ADD CONSTRAINT user_roles_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);


--
-- Name: vms vms_engagement_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.vms
    ADD CONSTRAINT vms_engagement_id_fkey FOREIGN KEY (engagement_id) REFERENCES public.engagements(id);


--
-- PostgreSQL database dump complete
--


