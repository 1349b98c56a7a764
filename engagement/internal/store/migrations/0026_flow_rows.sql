-- +goose Up

DROP TABLE flows;
