-- +goose Up

CREATE TABLE users (
    n          bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id         text PRIMARY KEY,
    name       text NOT NULL UNIQUE,
    sign_in    text NOT NULL,
    -- An argon2id hash in the PHC string format; empty for OpenID Connect.
    password   text NOT NULL,
    -- The provider's issuer and subject, from the first sign-in on.
    identity   text UNIQUE,
    person     text NOT NULL,
    role       text NOT NULL,
    disabled   boolean NOT NULL,
    created    timestamptz NOT NULL,
    created_by text NOT NULL,
    signed_in  timestamptz
);

CREATE TABLE user_roles (
    user_id       text NOT NULL REFERENCES users,
    engagement_id text NOT NULL REFERENCES engagements,
    role          text NOT NULL,
    PRIMARY KEY (user_id, engagement_id)
);

-- A session holds no rights of its own. It names a user or a token, whose
-- rights are read on each request. A link is a session that is not yet taken up.
CREATE TABLE sessions (
    id         text PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE,
    link       boolean NOT NULL,
    user_id    text REFERENCES users,
    token_hash bytea,
    -- The name of the engagement that a link leads to.
    leads_to   text NOT NULL,
    expires    timestamptz NOT NULL,
    CHECK ((user_id IS NULL) <> (token_hash IS NULL))
);

-- Recent sign-ins that failed, or have not succeeded yet. The name is hashed,
-- since people type passwords into the wrong field.
CREATE TABLE sign_in_attempts (
    name   bytea NOT NULL,
    source text NOT NULL,
    at     timestamptz NOT NULL
);
CREATE INDEX ON sign_in_attempts (name);
CREATE INDEX ON sign_in_attempts (source);
CREATE INDEX ON sign_in_attempts (at);
