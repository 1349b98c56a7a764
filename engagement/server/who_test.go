package server

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/test/bench/figure"
)

// browse reports a connection for each path, and the request in it.
func (r *testimony) browse(at time.Time, paths ...string) {
	traffic := wire.Traffic{Counters: &r.counters}
	for _, path := range paths {
		f := r.flow("203.0.113.7:80", engagement.Allowed)
		f.First, f.Last, f.Packets, f.Bytes = at, at, 5, 500
		r.counters.Add(f)
		traffic.Flows = append(traffic.Flows, f)
		traffic.Requests = append(traffic.Requests, engagement.Request{
			At: at, Name: "app.example.com", Port: 80, Method: "GET", Path: path, Address: f.Address, Status: 404,
			Verdict: engagement.Allowed, Code: "target", Revision: r.revision, Count: 1, Run: r.run, Via: "wire",
		})
	}
	r.report(wire.Batch{Traffic: &traffic})
}

func accessLine(source any, at time.Time, path string) string {
	return fmt.Sprintf("%s - - [%s] \"GET %s HTTP/1.1\" 404 153 \"-\" \"gobuster/3.5\"\n", source, at.Format("02/Jan/2006:15:04:05 -0700"), path)
}

func TestWhoTakesWhatAClientSends(t *testing.T) {
	w, ctx := newWitness(t), t.Context()
	e, at := w.start("a"), time.Now().Add(-10*time.Minute)
	digger, early, fuzzer := w.begin(e, "digger"), w.begin(e, "early"), w.begin(e, "fuzzer")
	lookup := func(r *testimony, at time.Time) {
		f := r.flow("203.0.113.53:53", engagement.Allowed)
		f.First, f.Last, f.Protocol, f.Origin, f.Packets = at, at, "udp", "resolver", 50
		r.send(f)
	}
	lookup(digger, at)
	lookup(fuzzer, at)
	early.browse(at.Add(-50*time.Second), "/")
	fuzzer.browse(at.Add(2*time.Second), "/", "/admin")

	t.Run("the best match comes first", func(t *testing.T) {
		for address, want := range map[string]string{
			witnessedSource.String(): "fuzzer 80, early 80, digger 53",
			"App.Example.com.":       "fuzzer 80, early 80",
		} {
			var got []string
			for _, m := range must(w.Who(ctx, w.admin, engagement.WhoRequest{At: at, Address: address})).Matches {
				got = append(got, fmt.Sprint(m.Argv[1], " ", m.Port))
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("%s gives %v, want %s", address, got, want)
			}
		}
		if got := must(w.Who(ctx, w.admin, engagement.WhoRequest{At: at, Address: "other.example.com"})); got.Answer != engagement.WhoUnknown {
			t.Errorf("a name that is not on record gives %+v", got)
		}
	})

	log := accessLine(witnessedSource, at, "/admin") + accessLine(witnessedSource, at, "/") + accessLine(witnessedSource, at.Add(-45*time.Second), "/") +
		accessLine("198.51.100.9", at, "/admin") + "\nrubbish\n" + accessLine("198.51.100.9", at.Add(time.Hour), "/") +
		at.Format(time.RFC3339) + " gw kernel: SRC=192.0.2.1 DST=203.0.113.53 PROTO=UDP SPT=50000 DPT=53\n"
	ask := func(t *testing.T, a engagement.Actor, req engagement.WhoLogRequest, want string) engagement.WhoLogAnswer {
		t.Helper()
		answer := must(w.WhoLog(ctx, a, req, strings.NewReader(log)))
		var got []string
		for _, l := range answer.Lines {
			got = append(got, strings.TrimSpace(fmt.Sprint(l.Number, " ", l.Answer, " ", map[string]string{digger.run: "digger", early.run: "early", fuzzer.run: "fuzzer"}[l.Run])))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("the answers are %v, want %s", got, want)
		}
		return answer
	}
	t.Run("each line of a log", func(t *testing.T) {
		got := ask(t, w.admin, engagement.WhoLogRequest{}, "1 yes fuzzer, 2 yes fuzzer, 3 yes early, 4 no, 6 unread, 7 unknown, 8 yes fuzzer")
		if m := got.Matches[0]; m.Run != fuzzer.run || m.Lines != 3 || m.Argv[1] != "fuzzer" || m.Actor != "owner" || m.Senders != nil {
			t.Errorf("the best match is %+v", m)
		}
		if got.Yes != 4 || got.No != 1 || got.Unknown != 1 || got.Unread != 1 || got.Sources[0] != witnessedSource || got.Lines[6].Others[0] != digger.run {
			t.Errorf("the answer is %+v", got)
		}
	})
	t.Run("of one host", func(t *testing.T) {
		ask(t, w.admin, engagement.WhoLogRequest{Host: "203.0.113.8"}, "1 no, 2 no, 3 no, 4 no, 6 unread, 7 unknown, 8 no")
		ask(t, w.admin, engagement.WhoLogRequest{Host: "app.example.com", WithinSeconds: 3}, "1 yes fuzzer, 2 yes fuzzer, 3 no, 4 no, 6 unread, 7 unknown, 8 unknown fuzzer")
	})
	t.Run("only in the caller's engagements", func(t *testing.T) {
		stranger := engagement.Actor{Roles: map[string]engagement.Role{w.start("b").ID: engagement.Viewer}}
		if got := ask(t, stranger, engagement.WhoLogRequest{}, "1 no, 2 no, 3 no, 4 no, 6 unread, 7 unknown, 8 no"); len(got.Sources) > 0 {
			t.Errorf("a stranger is told of %v", got.Sources)
		}
	})
	t.Run("a gap rules nothing out", func(t *testing.T) {
		early.counters.Allowed++
		early.end()
		w.exec(`UPDATE vms SET started = now() - interval '1 hour'`)
		ask(t, w.admin, engagement.WhoLogRequest{}, "1 yes fuzzer, 2 yes fuzzer, 3 yes early, 4 unknown, 6 unread, 7 unknown, 8 yes fuzzer")
	})
}

// BenchmarkLogLines asks about a web server's log, nine tenths of it from a run that made a connection
// for each request. Its baseline has Postgres send those requests and flows whole.
func BenchmarkLogLines(b *testing.B) {
	const total, perSecond = 100_000, 500
	w := newWitness(b)
	r, began := w.begin(w.start("a")), time.Now().Add(-time.Hour)
	var log bytes.Buffer
	for second := range total / perSecond {
		var paths []string
		at := began.Add(time.Duration(second) * time.Second)
		for i := range perSecond {
			source, path := witnessedSource, fmt.Sprintf("/word-%d-%d", second, i)
			if i%10 == 0 {
				source, path = netip.AddrFrom4([4]byte{198, 51, 100, byte(i)}), fmt.Sprintf("/word-%d-%d", second, i+1)
			} else {
				paths = append(paths, path)
			}
			log.WriteString(accessLine(source, at, path))
		}
		r.browse(at, paths...)
	}
	for b.Loop() {
		figure.Pair("the same, beside its record", func() float64 {
			took := figure.Milliseconds(func() {
				answer, err := w.WhoLog(b.Context(), w.admin, engagement.WhoLogRequest{}, bytes.NewReader(log.Bytes()))
				if w.check(err); answer.Yes != total/10*9 || answer.No != total/10 || answer.Matches[0].Run != r.run {
					b.Fatalf("%d lines are matched, and %d are not", answer.Yes, answer.No)
				}
			})
			figure.Add("who for a log of 100,000 lines", took, 0)
			return took
		}, func() float64 {
			return figure.Milliseconds(func() {
				_, err := w.sql.Exec(b.Context(), `SELECT * FROM flow_batches; SELECT * FROM proxy_requests`)
				w.check(err)
			})
		})
	}
}
