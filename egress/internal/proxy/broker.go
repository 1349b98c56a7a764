package proxy

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"engage/egress/internal/exchange"
)

// A Secret is a value that the proxy puts in place of its placeholder, in one
// header, for some hosts.
type Secret struct {
	Key, Placeholder string
	// Value is empty if this guest may not use it.
	Value   string
	Header  string
	Hosts   []string
	Expires time.Time
}

// broker puts in the secrets that are bound to the request's host. To any other
// host a placeholder goes as it is, and is worth nothing.
func (f *flight) broker() error {
	if f.terms.Brokered == nil {
		return nil
	}
	for _, s := range f.terms.Brokered() {
		if !slices.Contains(s.Hosts, f.request.Name) {
			continue
		}
		f.conceal = true
		values := f.out.Header.Values(s.Header)
		for i, text := range values {
			filled, held := fill(text, s)
			switch {
			case !held:
				continue
			case s.Value == "":
				return refuse("secret", "this VM was not given the secret %s; name it among the secrets of the run or the VM", s.Key)
			case !time.Now().Before(s.Expires):
				return refuse("secret", "the secret %s has expired", s.Key)
			case !f.record.TLS:
				return refuse("secret", "the secret %s is sent only in TLS; use https", s.Key)
			}
			if values[i] = filled; !slices.Contains(f.record.Secrets, s.Key) {
				f.record.Secrets = append(f.record.Secrets, s.Key)
			}
		}
	}
	// With a key of its own a guest could upload to an account that is not the tester's.
	if f.conceal && f.record.Service && len(f.record.Secrets) == 0 {
		return refuse("secret", "%s is a service with a brokered key, and takes only requests that bear it", f.request.Name)
	}
	if f.conceal {
		// A server that echoes the value must not be made to do so compressed, or a few bytes at a time.
		f.out.Header.Set("Accept-Encoding", "identity")
		for _, name := range []string{"Range", "Grpc-Accept-Encoding", "Sec-Websocket-Extensions"} {
			f.out.Header.Del(name)
		}
	}
	return nil
}

// fill replaces the placeholder, also inside Basic authentication.
func fill(text string, s Secret) (filled string, held bool) {
	if scheme, encoded, ok := strings.Cut(text, " "); ok && strings.EqualFold(scheme, "Basic") {
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil && strings.Contains(string(plain), s.Placeholder) {
			return scheme + " " + base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(string(plain), s.Placeholder, s.Value))), true
		}
	}
	return strings.ReplaceAll(text, s.Placeholder, s.Value), strings.Contains(text, s.Placeholder)
}

// legible returns a body in which a value can be found. The server was asked
// for no compression, and some compress all the same.
func legible(resp *http.Response) (io.Reader, error) {
	switch encoding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ",")); {
	case !slices.Contains([]string{"", "identity"}, resp.Header.Get("Grpc-Encoding")):
	case encoding == "" || encoding == "identity" || resp.Body == http.NoBody:
		return resp.Body, nil
	case encoding == "gzip":
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
		return gzip.NewReader(resp.Body)
	}
	return nil, errors.New("its answer has an encoding in which the proxy cannot look for secrets")
}

func redactHeader(r exchange.Redactor, header http.Header) http.Header {
	redacted := http.Header{}
	for name, values := range header {
		if lower := strings.ToLower(name); r.Text(lower) == lower {
			for _, value := range values {
				redacted[name] = append(redacted[name], r.Text(value))
			}
		}
	}
	return redacted
}
