-- +goose Up

-- Agents may enter a VM that is shared. An agent's own always is.
ALTER TABLE vms
    ADD shared boolean NOT NULL DEFAULT false,
    ADD reason text NOT NULL DEFAULT '';

UPDATE vms SET shared = true WHERE actor_id IN (SELECT id FROM tokens WHERE role = 'agent');
