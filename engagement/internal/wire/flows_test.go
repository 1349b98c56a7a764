package wire

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"engage/engagement"
	"engage/engagement/internal/flowpack"
	"engage/engagement/internal/flowtest"
)

func TestFlowsArriveAsTheyLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		some := rapid.SliceOfN(flowtest.Flow(), 1, 4).Draw(t, "some")
		sent := Flows(rapid.SliceOf(rapid.SampledFrom(some)).Draw(t, "flows"))
		data, err := json.Marshal(sent)
		if err != nil {
			t.Fatal(err)
		}
		var got Flows
		if err := json.Unmarshal(data, &got); err != nil || !slices.Equal(got, sent) {
			t.Fatalf("%s gives %+v, %v", data, got, err)
		}
	})
}

// A worker's spool outlives an upgrade, and a server talks to older workers.
func TestTheFirstReleasesFlowsAreRead(t *testing.T) {
	const packed = `{"kinds":[{"protocol":"tcp","verdict":"allowed"},{"summary":true}],
		"rows":"0 1799762820000000 5 1 2 3 4 5 6 7 2001:db8::1;1 -1000000 0 0 0 0 9 0 0 0 ;"}`
	at := time.Date(2027, 1, 12, 14, 7, 0, 0, time.UTC)
	want := Flows{
		{
			First: at, Last: at.Add(5 * time.Microsecond), Address: netip.MustParseAddr("2001:db8::1"), Protocol: "tcp", Verdict: engagement.Allowed,
			Port: 1, GuestPort: 2, NATPort: 3, Packets: 4, Bytes: 5, ReplyPackets: 6, ReplyBytes: 7,
		},
		{First: at.Add(-time.Second), Last: at.Add(-time.Second), Summary: true, Packets: 9},
	}
	var got Flows
	if err := json.Unmarshal([]byte(packed), &got); err != nil || !slices.Equal(got, want) {
		t.Errorf("it gives %+v, %v", got, err)
	}
}

func TestBadRowsAreRefused(t *testing.T) {
	const good = "0 0 0 1 2 3 4 5 6 7 192.0.2.1;"
	for rows, ok := range map[string]bool{
		good:                                    true,
		strings.Repeat(good, flowpack.MaxFlows): true,
		strings.Repeat(good, flowpack.MaxFlows+1): false,
		strings.TrimSuffix(good, ";"):             false,
		"1" + good[1:]:                            false,
		"-1" + good[1:]:                           false,
		good[2:]:                                  false,
		"0 " + good:                               false,
		good + ";":                                false,
		"0 0 0 1 2 3 4 5 6 7 example.com;":        false,
	} {
		if err := json.Unmarshal([]byte(`{"kinds":[{}],"rows":"`+rows+`"}`), new(Flows)); (err == nil) != ok {
			t.Errorf("%.80q gives %v", rows, err)
		}
	}
}
