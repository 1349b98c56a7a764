-- +goose Up

-- An engagement's latest plan: who ordered it under which revision, and how far it has come.
CREATE TABLE plans (
    engagement_id text PRIMARY KEY REFERENCES engagements,
    revision      integer NOT NULL,
    actor_id      text NOT NULL,
    state         text NOT NULL,
    reason        text NOT NULL,
    stage         integer NOT NULL,
    runs          jsonb NOT NULL,
    untested      jsonb NOT NULL
);
