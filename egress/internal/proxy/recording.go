package proxy

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const (
	exchangeVersion = 1
	// maxRecordedBody bounds each body, of a request or of an answer.
	maxRecordedBody = 8 << 20
)

// An entry is one exchange of a recording, which is stored as JSON. Of the
// request it keeps only a hash, of its method, URL and body once redacted.
// Headers do not count: they hold dates, nonces and credentials.
type entry struct {
	Version int    `json:"version"`
	Request string `json:"request"`
	// Status is zero if the answer was too large to record.
	Status  int         `json:"status,omitempty"`
	Header  http.Header `json:"header,omitempty"`
	Body    []byte      `json:"body,omitempty"`
	Trailer http.Header `json:"trailer,omitempty"`
}

// A Recording is what servers answered. Many proxies can replay one at once.
type Recording struct{ answers map[string][]entry }

// ReadRecording reads what Settings.Record was given, in that order.
func ReadRecording(exchanges [][]byte) (*Recording, error) {
	r := &Recording{map[string][]entry{}}
	for _, data := range exchanges {
		var e entry
		err := json.Unmarshal(data, &e)
		if e.Version > exchangeVersion {
			return nil, fmt.Errorf("the recording has format %d, and this engage reads format %d; upgrade engage", e.Version, exchangeVersion)
		} else if err != nil {
			return nil, fmt.Errorf("the recording is damaged: %w", err)
		}
		r.answers[e.Request] = append(r.answers[e.Request], e)
	}
	return r, nil
}

func (f *flight) requestKey() (string, error) {
	body, err := f.readBody(maxRecordedBody, "the body of a request that is recorded or replayed")
	if err != nil {
		return "", err
	}
	text := f.terms.Redact.Text(f.in.Method + " " + f.out.URL.String() + " " + string(body))
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text))), nil
}

func (f *flight) prepareRecording() (err error) {
	f.out.Header.Set("Accept-Encoding", "identity")
	f.key, err = f.requestKey()
	return err
}

// recordAnswer returns a body that is recorded as its end is read. So the guest
// cannot have all of an answer that a snapshot would then lack.
func (f *flight) recordAnswer(resp *http.Response, body io.Reader) io.Reader {
	e := entry{Version: exchangeVersion, Request: f.key, Status: resp.StatusCode, Header: redactHeader(f.terms.Redact, resp.Header)}
	return &tee{body: body, kept: buffer{flight: f}, done: func(whole []byte) error {
		if len(whole) > maxRecordedBody {
			e.Status, e.Header = 0, nil
		} else {
			e.Body, e.Trailer = []byte(f.terms.Redact.Text(string(whole))), redactHeader(f.terms.Redact, resp.Trailer)
		}
		data, err := json.Marshal(e)
		if err == nil {
			err = f.terms.Record(data)
		}
		if err != nil {
			return refuse("recording", "the answer could not be recorded: %v", err)
		}
		return nil
	}}
}

type tee struct {
	body io.Reader
	kept buffer
	done func([]byte) error
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	if len(t.kept.data) <= maxRecordedBody {
		if _, err := t.kept.Write(p[:n]); err != nil {
			return 0, err
		}
	}
	if done := t.done; errors.Is(err, io.EOF) && done != nil {
		t.done = nil
		if err := done(t.kept.data); err != nil {
			return 0, err
		}
	}
	return n, err
}

// replay answers as the server did. A request that was made several times gets
// its answers in their order, and from then on the last.
func (f *flight) replay() error {
	key, err := f.requestKey()
	if err != nil {
		return err
	}
	answers := f.terms.Replay.answers[key]
	if len(answers) == 0 {
		path, _, _ := strings.Cut(f.terms.Redact.Text(f.request.Path), "?")
		return refuse("not_recorded", "this VM replays a recording, which has no %.32s %.200s with this query and body; nothing was sent", f.in.Method, path)
	}
	f.p.mu.Lock()
	e := answers[min(f.p.played[key], len(answers)-1)]
	f.p.played[key]++
	f.p.mu.Unlock()
	if e.Status < http.StatusOK {
		return refuse("not_recorded", "this VM replays a recording, and this request's answer was over %d MiB, too large for it; nothing was sent", maxRecordedBody>>20)
	}
	f.record.Replayed, f.record.Code = true, "replay"
	f.answer(&http.Response{StatusCode: e.Status, Header: e.Header.Clone(), Trailer: e.Trailer, ContentLength: int64(len(e.Body))}, bytes.NewReader(e.Body))
	return nil
}
