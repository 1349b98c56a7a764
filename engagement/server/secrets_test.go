package server

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

func TestSecrets(t *testing.T) {
	const value = "tok_9f8e7d6c5b4a39281706"
	s, ctx := openStage(t, Config{MinterDir: t.TempDir()}), t.Context()
	s.ok(os.WriteFile(filepath.Join(s.config.MinterDir, "sts"), []byte("#!/bin/sh\necho $ENGAGE_RUN-$$"), 0o700))
	holder := s.puppet("holder", 4)
	_, err := s.Start(ctx, owner, engagement.ScopeFile{Scope: "name: e\nauthorization: {reference: T-1}\ntargets: [www.example.com, {host: api.example.com, shared: true}]"})
	s.ok(err)
	e, err := s.db.EngagementNamed(ctx, "e")
	s.ok(err)
	refused := func(err error, text string) {
		t.Helper()
		if engagement.CodeOf(err) == "" || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), value) {
			t.Errorf("want a refusal with %q, got %v", text, err)
		}
	}
	set := func(key string, req engagement.SecretRequest) error {
		_, err := s.SetSecret(ctx, owner, "e", key, req)
		return err
	}
	api := []string{"API.example.com."}
	refused(set("../a", engagement.SecretRequest{Value: []byte(value)}), "cannot name a secret")
	for text, req := range map[string]engagement.SecretRequest{
		"too short":            {Value: []byte("a\n\n\n")},
		"may hold 64 KiB":      {Value: []byte(strings.Repeat("x", 65<<10))},
		"one line":             {Value: []byte(value + "\r\nHost: other"), Hosts: api},
		"not behind the proxy": {Value: []byte(value), Hosts: []string{"www.example.com"}},
		"not the exact name":   {Value: []byte(value), Hosts: []string{"https://api.example.com/"}},
		"name the hosts":       {Value: []byte(value), Header: "X-Key"},
		"a secret's header":    {Value: []byte(value), Hosts: api, Header: "host"},
		"not both":             {Value: []byte(value), Minter: "sts"},
		"has no minter":        {Minter: "../sts"},
	} {
		refused(set("KEY", req), text)
	}
	s.ok(set("FILE", engagement.SecretRequest{Value: []byte(value)}))
	s.ok(set("MINTED", engagement.SecretRequest{Minter: "sts", Hosts: api}))
	s.ok(set("OTHER", engagement.SecretRequest{Value: []byte("not for this run"), Hosts: api}))
	s.ok(set("OLD", engagement.SecretRequest{Value: []byte("long expired"), TTLSeconds: 1e-6}))

	submit := func(argument string, keys ...string) error {
		_, err := s.Submit(ctx, owner, "e", engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: []string{"echo", argument}, Secrets: keys}}})
		return err
	}
	refused(submit("", "MISSING"), "there is no secret")
	refused(submit("", "OLD"), "expired at")
	refused(submit("Bearer "+value), "holds a secret's value")
	s.ok(submit("", "FILE", "MINTED"))

	job := holder.nextJob()
	fetch := func(p *puppet) (wire.Secrets, error) {
		return bus.Ask(ctx, p.conn, wire.FetchSecrets, wire.SecretsQuery{Job: job, Issue: true})
	}
	_, err = fetch(holder)
	refused(err, "does not hold") // offered, and not yet claimed
	won, err := holder.tryClaim(job, rand.Text())
	s.ok(err)
	_, err = fetch(s.puppet("stranger", 0))
	refused(err, "does not hold")

	first, err := fetch(holder)
	s.ok(err)
	minted, other := first.Brokered[0], first.Brokered[1]
	if len(first.Files) != 1 || string(first.Values[first.Files["FILE"]]) != value || !minted.Given || other.Given ||
		!strings.HasPrefix(string(first.Values[*minted.Value]), job.Run) || minted.Hosts[0] != "api.example.com" || won.Grant.Secrets != 4 {
		t.Errorf("the worker got %+v, and the grant %+v", first, won.Grant)
	}
	// A restarted worker must redact what the guest was given, though that has been removed.
	s.ok(s.RemoveSecret(ctx, owner, "e", "FILE"))
	again, err := fetch(holder)
	if s.ok(err); fmt.Sprint(again.Values[:2]) != fmt.Sprint(first.Values[:2]) {
		t.Errorf("asked again, it got %q and not %q", again.Values, first.Values)
	}

	s.ok(s.db.EraseSpentSecrets(ctx))
	rows, err := s.db.AllSecrets(ctx, e.ID)
	if s.ok(err); len(rows) != 3 || rows[2].Sealed != nil {
		t.Errorf("the secrets are %+v", rows)
	}

	holder.finish(job)
	s.ok(s.db.Edit(ctx, owner, e.ID, func(tx *txn.Tx) error {
		return cmp.Or(lifecycle.SetState(ctx, tx, engagement.Closed, ""), tx.SaveEngagement(ctx, tx.Engagement))
	}))
	rows, _ = s.db.AllSecrets(ctx, e.ID)
	issued, _ := s.db.IssuedTo(ctx, job.VM)
	if ring, err := s.db.Keyring(ctx, e.ID); err != nil || ring.Sealed != nil || len(rows)+len(issued) > 0 {
		t.Errorf("after the close there are %d secrets, %d issued and the keyring %+v: %v", len(rows), len(issued), ring, err)
	}
	refused(set("FILE", engagement.SecretRequest{Value: []byte(value)}), "closed")
}

// A worker's word that the proxy was right to send is not taken.
func TestProxyRecordsAreJudgedAgain(t *testing.T) {
	s := newStage(t)
	p := s.puppet("w", 16)
	flow := func(origin, name string) wire.Traffic {
		f := engagement.Flow{First: txn.Now(), Last: txn.Now(), Origin: origin, Name: name, Port: 443, Protocol: "tcp", Verdict: engagement.Allowed, Revision: 1, Packets: 1}
		s.ok(f.Address.UnmarshalText([]byte("198.51.100.7")))
		return wire.Traffic{Flows: []engagement.Flow{f}}
	}
	request := func(method string) wire.Traffic {
		return wire.Traffic{Requests: []engagement.Request{{At: txn.Now(), Name: "api.example.com", Port: 443, Method: method, Path: "/", Verdict: engagement.Allowed, Revision: 1, Count: 1}}}
	}
	_, err := s.Start(t.Context(), owner, engagement.ScopeFile{Scope: "name: e\nauthorization: {reference: T-1}\n" +
		"targets: [{host: api.example.com, methods: [GET]}]\ntool_sources: [packages.example.org]"})
	s.ok(err)
	s.submit("e")
	job, _ := p.win()
	var violations []int64
	for i, traffic := range []wire.Traffic{
		flow("proxy", "api.example.com"), flow("tool", "packages.example.org"), request("GET"),
		flow("proxy", "prod.example.com"), flow("tool", "api.example.com"), flow("proxy", "packages.example.org"), flow("guest", "api.example.com"), request("DELETE"),
	} {
		p.report(job.VM, wire.Batch{Number: int64(i + 1), Traffic: &traffic})
		violations = append(violations, s.verdictOf("e").Violations)
	}
	if !slices.Equal(violations, []int64{0, 0, 0, 1, 2, 3, 4, 5}) {
		t.Errorf("after each record, the violations are %v", violations)
	}
}
