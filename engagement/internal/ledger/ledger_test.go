package ledger

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"engage/engagement"
	"engage/engagement/internal/flowtest"
)

func TestTreeIsTlogs(t *testing.T) {
	var stored []tlog.Hash
	read := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	tree := NewTree()
	for n := range int64(300) {
		record := []byte{byte(n), byte(n >> 8)}
		added, _ := tlog.StoredHashes(n, record, read)
		stored = append(stored, added...)
		var err error
		if tree, err = ResumeTree(tree.Size(), tree.Edge()); err != nil {
			t.Fatal(err)
		}
		tree.Add(tlog.RecordHash(record))
		if want, err := tlog.TreeHash(n+1, read); err != nil || tree.Root() != want {
			t.Fatalf("the root of %d leaves is %v, want %v (%v)", n+1, tree.Root(), want, err)
		}
	}
	if _, err := ResumeTree(tree.Size()+1, tree.Edge()); err == nil {
		t.Error("an edge that does not fit its size was taken")
	}
}

// An export writes stored rows out again, and their hashes were taken long
// before. If this test fails, a change to a type or to encoding/json would make
// every existing log look tampered with.
func TestLinesNeverChange(t *testing.T) {
	const (
		odd     = "\b\f\n\x01\x7f\"\\<>&é\u2028😀"
		spelled = `"\b\f\n\u0001` + "\x7f" + `\"\\\u003c\u003e\u0026é\u2028😀"`
	)
	at, addr := time.Date(2027, 1, 12, 15, 7, 0, 120000999, time.FixedZone("", 3600)), netip.MustParseAddr("fe80::1%eth0")
	var got []byte
	for _, l := range []Line{
		{Entry: &Entry{At: at, Kind: "k", Actor: odd, Subject: "s", Data: json.RawMessage(`{"a":1}`), Attached: []Attachment{{File, "i", "n", 1, "h"}}, Salt: []byte{1}}},
		{Flow: &engagement.Flow{}},
		{Flow: &engagement.Flow{
			First: at, Last: at, Address: addr, Port: 1, Protocol: "tcp", Name: "n", GuestAddress: addr, GuestPort: 2, NATAddress: addr, NATPort: 3, Origin: "guest", Summary: true,
			Verdict: "v", Code: "c", Line: 4, Reason: "r", Revision: 5, Packets: 6, Bytes: 7, ReplyPackets: 8, ReplyBytes: 9, VM: "vm", Run: "run", Actor: "a",
		}},
		{Query: &engagement.Query{}},
		{Query: &engagement.Query{
			At: at, Name: "n", Type: "A", Verdict: "v", Line: 1, Reason: "r", Revision: 2, Result: "x", Answers: []netip.Addr{addr}, Withheld: []netip.Addr{addr},
			Exclusion: true, Count: 3, VM: "vm", Run: "run",
		}},
		{Request: &engagement.Request{}},
		{Request: &engagement.Request{
			At: at, Name: "n", Port: 1, TLS: true, Method: "m", Path: "p", Abridged: true, Address: addr, Status: 2, ToolSource: true, Replayed: true, Secrets: []string{"s"},
			Verdict: "v", Code: "c", Line: 3, Reason: "r", Revision: 4, Count: 5, VM: "vm", Run: "run",
		}},
	} {
		var err error
		if got, err = l.Append(got); err != nil {
			t.Fatal(err)
		}
	}
	want := strings.NewReplacer("AT", `"2027-01-12T14:07:00.12Z"`, "ZERO", `"0001-01-01T00:00:00Z"`, "ODD", spelled).Replace(
		`{"entry":{"at":AT,"kind":"k","actor":ODD,"subject":"s","data":{"a":1},"attached":[{"type":"file","id":"i","name":"n","size":1,"sha256":"h"}],"salt":"AQ=="}}
{"flow":{"first":ZERO,"last":ZERO,"address":"","port":0,"protocol":"","verdict":"","code":"","revision":0,"packets":0,"bytes":0,"reply_packets":0,"reply_bytes":0}}
{"flow":{"first":AT,"last":AT,"address":"fe80::1","port":1,"protocol":"tcp","name":"n","guest_address":"fe80::1","guest_port":2,"nat_address":"fe80::1","nat_port":3,"origin":"guest","summary":true,"verdict":"v","code":"c","line":4,"reason":"r","revision":5,"packets":6,"bytes":7,"reply_packets":8,"reply_bytes":9,"vm":"vm","run":"run","actor":"a"}}
{"query":{"at":ZERO,"name":"","type":"","verdict":"","revision":0,"count":0}}
{"query":{"at":AT,"name":"n","type":"A","verdict":"v","line":1,"reason":"r","revision":2,"result":"x","answers":["fe80::1"],"withheld":["fe80::1"],"exclusion":true,"count":3,"vm":"vm","run":"run"}}
{"request":{"at":ZERO,"name":"","port":0,"tls":false,"verdict":"","code":"","revision":0,"count":0}}
{"request":{"at":AT,"name":"n","port":1,"tls":true,"method":"m","path":"p","abridged":true,"address":"fe80::1","status":2,"tool_source":true,"replayed":true,"secrets":["s"],"verdict":"v","code":"c","line":3,"reason":"r","revision":4,"count":5,"vm":"vm","run":"run"}}
`)
	if string(got) != want {
		t.Errorf("the lines are\n%s\nwant\n%s", got, want)
	}
}

func TestAFlowsLineIsItsJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := flowtest.Flow().Draw(t, "flow")
		want, err := json.Marshal(Line{Flow: &f})
		if got := appendFlow(nil, &f); err != nil || string(got) != string(want)+"\n" {
			t.Fatalf("the line is\n%swant\n%s (%v)", got, want, err)
		}
	})
}
