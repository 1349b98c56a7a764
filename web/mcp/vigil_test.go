package mcp_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/server"
	"engage/test/lab"
	"engage/web/api"
	"engage/web/client"
	"engage/web/mcp"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func toolCall(tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + "}}\n"
}

// The server has no real worker, so each run stays queued until it is cancelled.
func TestRunsEndWithTheirClient(t *testing.T) {
	db, log, ctx := lab.NewCluster(t), slog.New(slog.DiscardHandler), t.Context()
	srv := must(server.Open(ctx, server.Config{Postgres: db.URL(), OwnerToken: "owner", NATS: server.NATS{Listen: "127.0.0.1:0", Dir: t.TempDir()}, Log: log}))
	defer srv.Close()
	v1, mux, reading := api.New(srv, log), http.NewServeMux(), make(chan struct{})
	mux.Handle("/v1/", v1)
	mux.Handle("/mcp", mcp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/output") {
			select {
			case reading <- struct{}{}:
			default:
			}
		}
		v1.ServeHTTP(w, r)
	})))
	web := httptest.NewServer(mux)
	defer web.Close()
	owner := must(client.New(client.Config{URL: web.URL, Token: "owner"}))
	must(owner.EnrolWorker(ctx, "absent"))
	must(owner.Start(ctx, engagement.ScopeFile{Scope: "name: agents\nauthorization: {reference: LAB-1}\ntargets: [203.0.113.7]"}))
	db.SQL(t, `UPDATE workers SET last_seen = now() + '1 day', offer = '{"memory_mib": 65536, "toolkits": ["recon"], "uplinks": ["host"]}'`)
	token := must(owner.CreateToken(ctx, engagement.TokenRequest{Role: engagement.Agent, Engagement: "agents"})).Secret
	var request engagement.RunRequest
	request.Argv = []string{"true"}
	others := must(owner.Submit(ctx, "agents", request))

	// awaitActive waits until so many runs besides the owner's are not over.
	awaitActive := func(t *testing.T, want int) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); len(must(owner.Runs(ctx, "agents", engagement.RunFilter{Active: true})).Items) != want+1; time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the agent never had %d active runs", want)
			}
		}
	}

	for _, end := range []string{"its input ends", "a signal"} {
		for _, wait := range []string{"0", "55"} {
			t.Run(end+", waiting for "+wait+" s", func(t *testing.T) {
				in, typed := io.Pipe()
				answers, out := io.Pipe()
				go io.Copy(io.Discard, answers) //nolint:errcheck // it ends with the pipe
				serving, signal := context.WithCancel(ctx)
				defer signal()
				served := make(chan error, 1)
				go func() { served <- mcp.ServeStreams(serving, owner.As(token), in, out) }()
				must(io.WriteString(typed, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`+"\n"+
					`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"+toolCall("run", `{"command":"true","wait_seconds":`+wait+`}`)))
				awaitActive(t, 1)
				if end == "a signal" {
					signal()
				} else {
					typed.Close()
				}
				awaitActive(t, 0)
				t.Log("serving ended with", <-served)
			})
		}
	}

	// post makes a call over HTTP. It hangs up once the call is waiting, if asked to.
	post := func(call string, hangUp bool) {
		calling, cancel := context.WithCancel(ctx)
		defer cancel()
		if hangUp {
			go func() { <-reading; cancel() }()
		}
		req := must(http.NewRequestWithContext(calling, http.MethodPost, web.URL+"/mcp", strings.NewReader(call)))
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if resp, err := http.DefaultClient.Do(req); err == nil {
			resp.Body.Close()
		}
	}
	t.Run("over HTTP", func(t *testing.T) {
		post(toolCall("run", `{"command":"true"}`), true)
		awaitActive(t, 0)
		post(toolCall("run", `{"command":"true","wait_seconds":0}`), false)
		awaitActive(t, 1)
		own := must(owner.Runs(ctx, "agents", engagement.RunFilter{Paging: engagement.Paging{Newest: true}})).Items[0]
		post(toolCall("get_run", `{"run":"`+own.ID+`"}`), true)
		awaitActive(t, 0)
		post(toolCall("get_run", `{"run":"`+others.ID+`","wait_seconds":1}`), true)
	})
	web.Close() // waits for the last call
	if state := db.SQL(t, "SELECT state FROM runs WHERE id = '"+others.ID+"'"); state != "queued" {
		t.Errorf("the run of another, which the agent only read, is %s", state)
	}
}
