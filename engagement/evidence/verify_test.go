package evidence_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"engage/engagement"
	"engage/engagement/evidence"
	"engage/engagement/internal/ledger"
	"engage/test/lab"
)

// The files in testdata came from a real engagement in the lab. Every later
// release must verify them: never make them again.
type fixture struct {
	packed          []byte
	lines           []string
	key, checkpoint string
}

func load(t testing.TB) fixture {
	read := func(name string) []byte {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	f := fixture{packed: read("v1.evidence.gz"), key: string(read("v1.key")), checkpoint: string(read("v1.checkpoint"))}
	plain, err := gzip.NewReader(bytes.NewReader(f.packed))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(plain)
	f.lines = slices.Collect(strings.Lines(string(text)))
	return f
}

func verify(lines []string, o evidence.Options) (*evidence.Report, error) {
	return evidence.Verify(strings.NewReader(strings.Join(lines, "")), o)
}

func TestVersion1(t *testing.T) {
	f := load(t)
	r, err := evidence.Verify(bytes.NewReader(f.packed), evidence.Options{Keys: []string{f.key}, Checkpoints: []string{f.checkpoint}})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%s, %s: %s %+v; %d entries, %d pinned, %d runs, %d flows, %d queries, %d requests, %d files, %d scopes, resolvers %v",
		r.Name, r.State, r.Verdict.Result, r.Verdict.Counters, r.Entries, r.Pinned, r.Runs, r.Flows, r.Queries, r.Requests, r.Files, len(r.Scopes), r.Resolvers)
	const want = "example, closed: in scope {Allowed:30 Blocked:1 Throttled:0 Shut:0}; 39 entries, 21 pinned, 2 runs, 7 flows, 4 queries, 2 requests, 8 files, 2 scopes, resolvers [192.0.2.53:53]"
	if got != want || !r.SignerChecked || r.Verdict.BlockedRequests != 1 {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEveryChangeIsDetected(t *testing.T) {
	f := load(t)
	tried := 0
	try := func(what string, n int, lines []string) {
		if slices.Equal(lines, f.lines) {
			return
		}
		tried++
		if _, err := verify(lines, evidence.Options{Keys: []string{f.key}}); err == nil {
			t.Errorf("line %d %s: not detected", n+1, what)
		}
	}
	for n, line := range f.lines {
		with := func(replacement ...string) []string { return slices.Concat(f.lines[:n], replacement, f.lines[n+1:]) }
		try("removed", n, with())
		try("doubled", n, with(line, line))
		try("and all after it removed", n, f.lines[:n])
		try("given a field", n, with(strings.TrimSuffix(line, "}\n")+`,"verdict":"allowed"}`+"\n"))
		hash := tlog.RecordHash([]byte(strings.TrimSuffix(line, "\n")))
		try("passed off as purged", n, with(`{"erased":"`+hash.String()+"\"}\n"))
		for _, other := range []int{(n + 1) % len(f.lines), (n * 7) % len(f.lines)} {
			swapped := slices.Clone(f.lines)
			swapped[n], swapped[other] = swapped[other], swapped[n]
			try(fmt.Sprint("swapped with line ", other+1), n, swapped)
		}
		stride := len(line)/8 + 1
		if lab.Long() {
			stride = len(line)/2000 + 1
		}
		for i := n % stride; i < len(line); i += stride {
			changed := []byte(line)
			changed[i] ^= 4 // the lowest two bits of base64's last digit may mean nothing
			try(fmt.Sprint("with a bit of byte ", i, " flipped"), n, with(string(changed)))
		}
	}
	t.Logf("%d changes to %d lines", tried, len(f.lines))
}

func TestAWithheldFileIsAGap(t *testing.T) {
	f := load(t)
	last := len(f.lines) - 1
	for !strings.HasPrefix(f.lines[last], `{"piece"`) {
		last--
	}
	f.lines[last] = `{"absent":true}` + "\n"
	if r, err := verify(f.lines, evidence.Options{}); err != nil || r.Verdict.Result != engagement.Incomplete {
		t.Errorf("got %+v, %v", r, err)
	}
}

// A forger is an operator who has the key, and signs whatever suits.
type forger struct {
	*ledger.Signer
	t testing.TB
}

func newForger(t testing.TB) forger {
	key, _ := ledger.NewKey()
	signer, err := ledger.NewSigner(key)
	if err != nil {
		t.Fatal(err)
	}
	return forger{signer, t}
}

// sign returns lines under a header that fits them, and its checkpoint.
func (f forger) sign(log string, body []string) (lines []string, checkpoint string) {
	tree := ledger.NewTree()
	for _, line := range body {
		if strings.HasPrefix(line, `{"entry"`) {
			tree.Add(tlog.RecordHash([]byte(strings.TrimSuffix(line, "\n"))))
		}
	}
	checkpoint, err := f.Sign(ledger.Checkpoint{Log: log, Size: tree.Size(), Root: tree.Root()})
	if err != nil {
		f.t.Fatal(err)
	}
	header, _ := json.Marshal(ledger.Line{Bundle: &ledger.Header{Version: 1, Key: f.Public(), Checkpoint: checkpoint}})
	return append([]string{string(header) + "\n"}, body...), checkpoint
}

func TestAKeptCheckpointBindsTheSigner(t *testing.T) {
	body, forger := load(t).lines[1:], newForger(t)
	honest, kept := forger.sign("eng-a", body)
	pinned := evidence.Options{Checkpoints: []string{kept}}
	if _, err := verify(honest, pinned); err != nil {
		t.Fatal(err)
	}
	for n, line := range body {
		if !strings.HasPrefix(line, `{"entry"`) {
			continue
		}
		forged, _ := forger.sign("eng-a", slices.Concat(body[:n], []string{strings.Replace(line, `"actor":"`, `"actor":"not `, 1)}, body[n+1:]))
		if _, err := verify(forged, evidence.Options{}); err != nil {
			t.Fatalf("the forgery of line %d fails by itself, and so tests nothing: %v", n+2, err)
		}
		if _, err := verify(forged, pinned); err == nil || !strings.Contains(err.Error(), "changed since the checkpoint") {
			t.Errorf("line %d changed and signed again gives %v", n+2, err)
		}
		if shorter, _ := forger.sign("eng-a", body[:n]); n > 0 {
			if _, err := verify(shorter, pinned); err == nil || !strings.Contains(err.Error(), "cut back") {
				t.Errorf("the log cut back to line %d gives %v", n+1, err)
			}
		}
	}
}

// The server's own conclusions count for nothing: a log that omits them is judged the same.
func TestTheCheckJudgesForItself(t *testing.T) {
	f, forger := load(t), newForger(t)
	first := slices.IndexFunc(f.lines, func(line string) bool { return strings.HasPrefix(line, `{"piece"`) })
	var entry, piece ledger.Line
	if json.Unmarshal([]byte(f.lines[first-1]), &entry) != nil || json.Unmarshal([]byte(f.lines[first]), &piece) != nil {
		t.Fatal("the scope file is not where it was")
	}
	source, digest := bytes.Replace(piece.Piece, []byte("exclude: ["), []byte("exclude: [203.0.113.10, "), 1), ledger.NewDigest()
	_, _ = digest.Write(source)
	old := entry.Entry.Attached[0]
	f.lines[first-1] = strings.NewReplacer(old.SHA256, digest.SHA256(), fmt.Sprint(`"size":`, old.Size), fmt.Sprint(`"size":`, len(source))).Replace(f.lines[first-1])
	f.lines[first] = `{"piece":"` + base64.StdEncoding.EncodeToString(source) + "\"}\n"
	narrower, _ := forger.sign("eng-a", f.lines[1:])
	if r, err := verify(narrower, evidence.Options{}); err != nil || r.Verdict.Result != engagement.Violation || !strings.Contains(r.Verdict.Breaches[0].Reason, "excluded") {
		t.Errorf("under a scope that excludes the target: %+v, %v", r, err)
	}

	unsealed, _ := forger.sign("eng-a", slices.Collect(strings.Lines(strings.Replace(strings.Join(load(t).lines[1:], ""), `,"final":true`, "", 1))))
	if r, err := verify(unsealed, evidence.Options{}); err != nil || r.Verdict.Result != engagement.Incomplete {
		t.Errorf("without a VM's final counters: %+v, %v", r, err)
	}
}

func TestOddInput(t *testing.T) {
	f, stranger := load(t), newForger(t)
	plain, packed := strings.Join(f.lines, ""), string(f.packed)
	r, err := verify(f.lines, evidence.Options{})
	if err != nil || r.SignerChecked {
		t.Fatalf("without a key: %+v, %v", r, err)
	}
	_, foreign := stranger.sign("eng-other", f.lines[1:])
	_, rotated := stranger.sign(r.Engagement, f.lines[1:])
	private, _ := ledger.NewKey()
	for name, c := range map[string]struct {
		bundle, key, checkpoint, want string
	}{
		"unpacked":           {bundle: plain},
		"empty":              {want: "empty"},
		"cut short":          {bundle: packed[:len(packed)/2], want: "cut short"},
		"without its sum":    {bundle: packed[:len(packed)-4], want: "cut short"},
		"no last newline":    {bundle: plain[:len(plain)-1], want: "cut short"},
		"twice":              {bundle: packed + packed, want: "beyond"},
		"as Windows text":    {bundle: strings.ReplaceAll(plain, "\n", "\r\n"), want: "copied as text"},
		"with a mark":        {bundle: "\ufeff" + plain, want: "saved as text"},
		"in a zip":           {bundle: "PK\x03\x04" + packed, want: "unpack"},
		"a checkpoint":       {bundle: f.checkpoint, want: "--checkpoint"},
		"a scope":            {bundle: "name: example\n", want: "does not begin"},
		"newer":              {bundle: `{"bundle":{"version":2,"key":[]}}` + "\n", want: "upgrade"},
		"an endless line":    {bundle: f.lines[0] + strings.Repeat("x", 17<<20), want: "longer than"},
		"by fingerprint":     {bundle: packed, key: r.Signer.Fingerprint},
		"another key":        {bundle: packed, key: stranger.Public(), want: r.Signer.Fingerprint},
		"half a key":         {bundle: packed, key: f.key[:30], want: "not one that"},
		"a private key":      {bundle: packed, key: private, want: "must stay secret"},
		"mailed":             {bundle: packed, checkpoint: "> " + strings.ReplaceAll(strings.Replace(f.checkpoint, "—", "--", 1), "\n", " \r\n> "), want: "as an attachment"},
		"no last line end":   {bundle: packed, checkpoint: strings.TrimSpace(f.checkpoint)},
		"half a checkpoint":  {bundle: packed, checkpoint: f.checkpoint[:80], want: "not a whole checkpoint"},
		"an edited one":      {bundle: packed, checkpoint: strings.Replace(f.checkpoint, "\n", "\n1", 1), want: "signature"},
		"a stranger's":       {bundle: packed, checkpoint: rotated, want: "not signed by the bundle's key"},
		"by an earlier key":  {bundle: packed, key: f.key + " " + stranger.Public(), checkpoint: rotated},
		"another engagement": {bundle: packed, key: f.key + " " + stranger.Public(), checkpoint: foreign, want: "eng-other"},
	} {
		o := evidence.Options{Keys: strings.Fields(c.key)}
		if c.checkpoint != "" {
			o.Checkpoints = []string{c.checkpoint}
		}
		if _, err := evidence.Verify(strings.NewReader(c.bundle), o); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// FuzzVerify puts one line of a real bundle to the fuzzer. It signs the result
// too, so that odd entries get past the hashes and as far as the verdict.
func FuzzVerify(f *testing.F) {
	fixture, forger := load(f), newForger(f)
	for n, line := range fixture.lines {
		if len(line) < 4000 {
			f.Add(uint(n), line)
		}
	}
	f.Fuzz(func(t *testing.T, n uint, text string) {
		lines := slices.Clone(fixture.lines)
		n %= uint(len(lines))
		lines[n] = text
		if r, err := verify(lines, evidence.Options{Keys: []string{fixture.key}}); err == nil && r.Verdict.Result == engagement.InScope && n > 0 && text != fixture.lines[n] {
			t.Errorf("line %d was changed, and the bundle is still in scope", n+1)
		}
		signed, _ := forger.sign("eng-a", slices.Collect(strings.Lines(strings.Join(lines[1:], ""))))
		if r, err := verify(signed, evidence.Options{}); (r == nil) == (err == nil) {
			t.Errorf("got %+v and %v", r, err)
		}
	})
}
