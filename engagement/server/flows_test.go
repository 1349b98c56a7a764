package server

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"engage/engagement"
	"engage/engagement/internal/flowtest"
	"engage/engagement/internal/txn"
)

// The searches go through summaries of batches. They must give what reading every flow gives.
func TestSearchesMatchEveryFlow(t *testing.T) {
	w := newWitness(t)
	ctx, random, began := t.Context(), rand.New(rand.NewPCG(1, 2)), txn.Now().Truncate(time.Second)
	e := w.start("a")
	runs := []*testimony{w.begin(e, "first"), w.begin(e, "second")}
	// Each run has a sender of its own, who does not own its VM.
	senders := map[string]string{runs[0].run: "first", runs[1].run: "second"}
	w.exec(`UPDATE runs SET actor = argv[2]`)
	fates := []engagement.Fate{engagement.Allowed, engagement.Allowed, engagement.Blocked, engagement.Shut}
	address := func() string { return fmt.Sprint("203.0.113.", 10+random.IntN(20)) }
	moment := func() time.Time { return began.Add(time.Duration(random.IntN(600_000)) * time.Millisecond) }
	var all []engagement.Flow
	for range 60 {
		r, at := runs[random.IntN(2)], moment()
		var flows []engagement.Flow
		size, sweeps := 1+random.IntN(12), random.IntN(20) == 0
		if sweeps {
			size = 200
		}
		for i := range size {
			f := r.flow(fmt.Sprint(address(), ":", 1+random.IntN(5)), fates[random.IntN(4)])
			if sweeps {
				f.Address = netip.AddrFrom4([4]byte{203, 0, 113, byte(10 + i)})
			}
			f.First, f.VM, f.Actor = at.Add(time.Duration(random.IntN(5))*time.Second), r.vm, senders[r.run]
			f.Last, f.Bytes = f.First.Add(time.Duration(random.IntN(3))*time.Second), int64(len(all)+len(flows))
			flows = append(flows, f)
		}
		r.send(flows...)
		all = append(all, flows...)
	}
	maybe := func() bool { return random.IntN(3) == 0 }

	matched := 0
	for range 60 {
		filter := engagement.FlowFilter{Paging: engagement.Paging{Limit: 1 + random.IntN(60), Newest: maybe()}}
		want, prefix := slices.Clone(all), netip.MustParsePrefix(fmt.Sprint(address(), "/", 29+random.IntN(4))).Masked()
		narrow := func(set func(), keep func(engagement.Flow) bool) {
			if maybe() {
				set()
				want = slices.DeleteFunc(want, func(f engagement.Flow) bool { return !keep(f) })
			}
		}
		narrow(func() { filter.Verdict = fates[random.IntN(4)] }, func(f engagement.Flow) bool { return f.Verdict == filter.Verdict })
		narrow(func() { filter.Address = prefix.String() }, func(f engagement.Flow) bool { return prefix.Contains(f.Address) })
		narrow(func() { filter.Port = 1 + random.IntN(5) }, func(f engagement.Flow) bool { return f.Port == filter.Port })
		narrow(func() { filter.Run = runs[0].run }, func(f engagement.Flow) bool { return f.Run == filter.Run })
		narrow(func() { filter.VM = runs[random.IntN(2)].vm }, func(f engagement.Flow) bool { return f.VM == filter.VM })
		narrow(func() { filter.Since = moment() }, func(f engagement.Flow) bool { return !f.Last.Before(filter.Since) })
		narrow(func() { filter.Until = moment() }, func(f engagement.Flow) bool { return !f.First.After(filter.Until) })
		if filter.Newest {
			slices.Reverse(want)
		}
		var got []engagement.Flow
		for more := true; more; more = filter.Cursor != "" {
			page, err := w.Flows(ctx, w.admin, "a", filter)
			w.check(err)
			got, filter.Cursor = append(got, page.Items...), page.Next
		}
		if !slices.EqualFunc(got, want, func(a, b engagement.Flow) bool { return a.Bytes == b.Bytes && a.Actor == b.Actor }) {
			t.Fatalf("%+v gives %d flows, want %d", filter, len(got), len(want))
		}

		refused := engagement.BlockedFilter{Paging: engagement.Paging{Limit: filter.Limit, Newest: filter.Newest}, Run: filter.Run, Host: []string{"", address()}[random.IntN(2)]}
		want = slices.DeleteFunc(slices.Clone(all), func(f engagement.Flow) bool {
			return f.Verdict != engagement.Blocked || refused.Run != "" && f.Run != refused.Run || refused.Host != "" && f.Address.String() != refused.Host
		})
		if refused.Newest {
			slices.Reverse(want)
		}
		var attempts []engagement.BlockedAttempt
		for more := true; more; more = refused.Cursor != "" {
			page := must(w.Blocked(ctx, w.admin, "a", refused))
			attempts, refused.Cursor = append(attempts, page.Items...), page.Next
		}
		if !slices.EqualFunc(attempts, want, func(a engagement.BlockedAttempt, f engagement.Flow) bool {
			return a.At.Equal(f.Last) && a.Address == f.Address && a.Port == f.Port
		}) {
			t.Fatalf("%+v gives %d attempts, want %d", refused, len(attempts), len(want))
		}

		req := engagement.WhoRequest{At: moment(), Address: address(), Port: []int{0, 0, 3, 50000}[random.IntN(4)]}
		if maybe() {
			req.Address = witnessedSource.String()
		}
		answer, err := w.Who(ctx, w.admin, req)
		w.check(err)
		packets, flows := map[string]int64{}, map[string]int64{}
		for _, f := range all {
			if (f.Address.String() == req.Address || f.NATAddress.String() == req.Address) && (req.Port == 0 || req.Port == f.Port || req.Port == f.NATPort) &&
				!f.Last.Before(answer.Since) && !f.First.After(answer.Until) {
				packets[f.Run+string(f.Verdict)] += f.Packets + f.ReplyPackets
				flows[f.Run+string(f.Verdict)]++
			}
		}
		if len(answer.Matches) != len(packets) || slices.ContainsFunc(answer.Matches, func(m engagement.Match) bool {
			return m.Packets != packets[m.Run+string(m.Verdict)] || m.Flows != flows[m.Run+string(m.Verdict)] ||
				!slices.Equal(m.Argv, []string{"nmap", senders[m.Run]}) || m.Actor != senders[m.Run]
		}) {
			t.Fatalf("%+v gives %+v, want %v", req, answer.Matches, packets)
		}
		matched += len(answer.Matches)
	}
	if matched == 0 {
		t.Fatal("no search found anything")
	}

	for _, buckets := range []int{1, 7, 120, 2000} {
		timeline, err := w.Timeline(ctx, w.admin, "a", engagement.TimelineRequest{Buckets: buckets})
		w.check(err)
		want := make([]engagement.Counters, len(timeline.Buckets))
		for _, f := range all {
			want[(f.Last.Unix()-timeline.Buckets[0].Start.Unix())/timeline.StepSeconds].Add(f)
		}
		if len(want) > buckets || !slices.EqualFunc(timeline.Buckets, want, func(b engagement.Bucket, c engagement.Counters) bool { return b.Counters == c }) {
			t.Errorf("in %d buckets the timeline is %+v, want %+v", buckets, timeline, want)
		}
	}

	// Who sees only the caller's engagements, and their gaps.
	runs[0].counters.Allowed++
	runs[0].end()
	req := engagement.WhoRequest{At: began, WithinSeconds: 3600, Address: "0.0.0.0/0"}
	for id, sees := range map[string]bool{e.ID: true, w.start("b").ID: false} {
		answer, err := w.Who(ctx, engagement.Actor{Roles: map[string]engagement.Role{id: engagement.Viewer}}, req)
		if err != nil || len(answer.Matches) > 0 != sees || len(answer.Gaps) > 0 != sees {
			t.Errorf("a viewer of %s gets %+v, %v", id, answer, err)
		}
	}
}

func TestFlowsAreReadAsTheyWereReported(t *testing.T) {
	w := newWitness(t)
	r := w.begin(w.start("a"))
	var sent []engagement.Flow
	for seed := range 200 {
		f := flowtest.Flow().Example(seed)
		f.VM, f.Actor = r.vm, w.admin.Name
		sent = append(sent, f)
	}
	r.send(sent...)
	page, err := w.Flows(t.Context(), w.admin, "a", engagement.FlowFilter{Paging: engagement.Paging{Limit: len(sent)}})
	w.check(err)
	if diff := cmp.Diff(sent, page.Items, cmpopts.EquateComparable(netip.Addr{}), cmpopts.IgnoreFields(engagement.Flow{}, "Senders")); diff != "" {
		t.Errorf("sent (-) and read (+) differ by %s", diff)
	}
	if zone := page.Items[0].First.Location(); zone != time.UTC {
		t.Errorf("times are read in the zone %v", zone)
	}
	if report, err := w.verify("a"); err != nil || report.Flows != int64(len(sent)) {
		t.Errorf("the bundle shows %+v, %v", report, err)
	}
}
