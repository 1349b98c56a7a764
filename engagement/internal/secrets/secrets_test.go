package secrets

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func knowing(values ...string) *Redactor {
	r := new(Redactor)
	for _, v := range values {
		r.AddGiven([]byte(v))
	}
	return r
}

func TestSpellings(t *testing.T) {
	const value = `p@ss w/rd+"100%25"<é>~~~???`
	r := knowing(value)
	quoted, _ := json.Marshal(value)
	std := base64.StdEncoding.EncodeToString([]byte(value))
	for name, text := range map[string]string{
		"plain": value, "query": url.QueryEscape(value), "path": url.PathEscape(value),
		"lowercase escapes": strings.ToLower(url.QueryEscape(value)),
		"JSON":              string(quoted[1 : len(quoted)-1]),
		"hex":               hex.EncodeToString([]byte(value)),
		"base64":            strings.TrimRight(std, "="),
		"base64 for URLs":   base64.RawURLEncoding.EncodeToString([]byte(value)),
		"base64 in a URL":   url.QueryEscape(strings.TrimRight(std, "=")),
		"wrapped base64":    std[:2] + "\r\n" + std[2:20] + "\n" + strings.TrimRight(std[20:], "="),
	} {
		if got, want := r.Text("a "+text+" z"), "a "+strings.Repeat("*", len(text))+" z"; got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for _, near := range []string{value[1:], value[:len(value)-1] + ".", `100% \ %4 \u00 %`} {
		if got := r.Text(near); got != near {
			t.Errorf("%q became %q", near, got)
		}
	}
}

func TestInsideLongerBase64(t *testing.T) {
	const value = "tok_9f8e7d6c5b4a39281706"
	for _, user := range []string{"", "a:", "ab:", "abc:"} {
		got := knowing(value).Text(base64.StdEncoding.EncodeToString([]byte(user + value + "\n")))
		if hidden := strings.Count(got, "*"); hidden < len(value)*4/3-1 {
			t.Errorf("after %q only %d characters are hidden: %s", user, hidden, got)
		}
	}
}

// However text is cut up, the same bytes come out. A terminal may show three of each value.
func TestPiecesDoNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[ab%\\]{4,8}`), 1, 3).Draw(t, "values")
		r := knowing(values...)
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(append(values, "a", "b", "\n", "%61", `\`, "%", " "))).Draw(t, "text"), "") + " end of text"
		want := r.Text(text)
		for _, v := range values {
			if strings.Contains(want, v) {
				t.Fatalf("%q is left in %q", v, want)
			}
		}
		terminal := rapid.Bool().Draw(t, "terminal")
		s, got := r.Stream(terminal), ""
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, min(len(rest), 9)).Draw(t, "piece")
			got, rest = got+string(s.Next([]byte(rest[:n]))), rest[n:]
		}
		got += string(s.End())
		if len(got) != len(text) || !terminal && got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		for _, v := range values {
			if strings.Contains(got, v) {
				t.Fatalf("%q is left in %q", v, got)
			}
		}
		if read, err := io.ReadAll(r.Reader(iotest.OneByteReader(strings.NewReader(text)))); err != nil || string(read) != want {
			t.Fatalf("read %q, %v; want %q", read, err, want)
		}
	})
}

func TestStreamHoldsBackOnlyWhatItMust(t *testing.T) {
	r := knowing("secret-value-0123456789")
	for _, c := range []struct {
		terminal         bool
		piece, next, end string
	}{
		{false, "a prompt> ", "a prompt> ", ""},
		{false, "it is sec", "it is ", "sec"},
		{true, "it is sec", "it is sec", ""},
		{false, "cut: secret-value-01", "cut: ", "***************"},
	} {
		s := r.Stream(c.terminal)
		if next, end := string(s.Next([]byte(c.piece))), string(s.End()); next != c.next || end != c.end {
			t.Errorf("%+v: got %q and then %q", c, next, end)
		}
	}
}

func TestSeal(t *testing.T) {
	key := NewKey()
	sealed := key.Seal("here", []byte("the value"))
	if got, err := key.Open("here", sealed); err != nil || string(got) != "the value" || bytes.Contains(sealed, got) {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := key.Open("there", sealed); !errors.Is(err, ErrWrongKey) {
		t.Errorf("under another label: %v", err)
	}
	if _, err := NewKey().Open("here", sealed); !errors.Is(err, ErrWrongKey) {
		t.Errorf("under another key: %v", err)
	}
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i]++
		_, err := key.Open("here", changed)
		if _, cut := key.Open("here", sealed[:i]); err == nil || cut == nil || i == 0 && !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("changed at %d: %v; cut there: %v", i, err, cut)
		}
	}
}

func TestMint(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("ENGAGE_POSTGRES", "the server's own")
	for name, c := range map[string][2]string{
		"line":    {`echo "for-$ENGAGE_RUN$ENGAGE_POSTGRES"`, "for-run-1"},
		"lines":   {`printf 'one\ntwo\n'`, "one\ntwo\n"},
		"fails":   {`echo half; echo private >&2; exit 3`, "the minter fails failed: exit status 3"},
		"endless": {`exec yes`, "the minter endless printed more than 64 KiB"},
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+c[0]), 0o700); err != nil {
			t.Fatal(err)
		}
		got, err := Mint(t.Context(), dir, name, "ENGAGE_RUN=run-1")
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != c[1] {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for _, name := range []string{"", ".", "missing", "../" + filepath.Base(dir) + "/line", "/bin/true"} {
		if path, err := FindMinter(dir, name); err == nil {
			t.Errorf("%q names the minter %s", name, path)
		}
	}
}

func BenchmarkRedact(b *testing.B) {
	text := strings.Repeat("Discovered open port 443/tcp on 203.0.113.7 (https://shop.example.com/a%20b)\n", 400)
	for name, r := range map[string]*Redactor{"none": knowing(), "three": knowing("tok_9f8e7d6c5b4a", "correct horse", "eyJhbGciOiJIUzI1NiJ9.e30")} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				r.Text(text)
			}
		})
	}
}
