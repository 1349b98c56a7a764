package mcp

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"engage/engagement"
	"engage/web/client"
)

// trickle returns a client of a server whose run gives one chunk to each poll.
func trickle(t *testing.T, chunks []engagement.Chunk) *client.Client {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/output") {
			_, _ = io.WriteString(w, `{"id": "run-1"}`)
			return
		}
		after, _ := strconv.Atoi(r.FormValue("after"))
		_ = json.NewEncoder(w).Encode(engagement.Output{Chunks: chunks[after : after+1], Done: after+1 == len(chunks)})
	}))
	t.Cleanup(api.Close)
	c, err := client.New(client.Config{URL: api.URL})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// poll returns all that an agent reads of the run, by following its cursor.
func poll(t *testing.T, c *client.Client) (stdout, stderr string) {
	serverIn, agentOut := io.Pipe()
	agentIn, serverOut := io.Pipe()
	go ServeStreams(t.Context(), c, serverIn, serverOut) //nolint:errcheck // a call fails if it does
	agent, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: agentIn, Writer: agentOut}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()
	for cursor, done := "", false; !done; {
		answer, err := agent.CallTool(t.Context(), &sdk.CallToolParams{Name: "get_run", Arguments: result{"run": "run-1", "cursor": cursor, "wait_seconds": 0}})
		if err != nil || answer.IsError {
			t.Fatalf("at cursor %q: %+v, error %v", cursor, answer, err)
		}
		text := func(key string) string {
			s, _ := answer.StructuredContent.(result)[key].(string)
			return s
		}
		stdout, stderr, cursor = stdout+text("untrusted_stdout"), stderr+text("untrusted_stderr"), text("next_cursor")
		done = cursor == ""
	}
	return stdout, stderr
}

func TestPollingKeepsCharactersWhole(t *testing.T) {
	chunk := func(stream engagement.Stream, data string) engagement.Chunk {
		return engagement.Chunk{Stream: stream, Data: []byte(data)}
	}
	t.Run("a byte at a time, on both streams", func(t *testing.T) {
		const text = "é世界 😀 می\u200cخواهم"
		var chunks []engagement.Chunk
		for i := range len(text) {
			chunks = append(chunks, chunk(engagement.Stdout, text[i:i+1]), chunk(engagement.Stderr, text[i:i+1]))
		}
		if stdout, stderr := poll(t, trickle(t, chunks)); stdout != text || stderr != text {
			t.Errorf("the agent read %q and %q, want %q", stdout, stderr, text)
		}
	})
	t.Run("at the end of a full answer", func(t *testing.T) {
		for short := range 8 {
			filler := strings.Repeat("a", maxText-short)
			stdout, _ := poll(t, trickle(t, []engagement.Chunk{chunk(engagement.Stdout, filler+"世\xe7\x95"), chunk(engagement.Stdout, "\x8c"+filler+"\xe4\xb8")}))
			if got := strings.ReplaceAll(stdout, filler, "_"); got != `_世界_\xe4\xb8` {
				t.Errorf("%d bytes short of the limit, the agent read %.40q", short, got)
			}
		}
	})
}
