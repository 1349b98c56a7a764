package server

import (
	"net/netip"
	"slices"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

func TestBatchesAreStoredOnce(t *testing.T) {
	s := newStage(t)
	s.begin("once", "")
	p := s.puppet("one", 1)
	s.submit("once")
	job, _ := p.win()
	output := func(number, offset int64, text string) wire.Batch {
		return wire.Batch{Number: number, Output: &wire.Output{Run: job.Run, Stream: engagement.Stdout, Offset: offset, Data: []byte(text)}}
	}
	refused := engagement.Flow{
		First: txn.Now(), Last: txn.Now(), Address: netip.MustParseAddr("198.51.100.7"), Port: 80, Protocol: "tcp", Origin: "guest",
		Verdict: engagement.Blocked, Code: "not_in_scope", Revision: 1, Packets: 3, Run: job.Run,
	}
	first := []wire.Batch{
		{Number: 1, RunStarted: &wire.RunStarted{Run: job.Run}},
		output(2, 0, "one "),
		{Number: 3, Traffic: &wire.Traffic{Flows: []engagement.Flow{refused}, Counters: &engagement.Counters{Blocked: 3}}},
	}
	p.report(job.VM, first...)
	p.report(job.VM, first...) // the receipt was lost
	if run := s.wantState(job.Run, engagement.RunRunning); len(run.Blocked) != 1 || run.Blocked[0].Packets != 3 {
		t.Errorf("while it runs, its blocks are %+v", run.Blocked)
	}
	p.report(job.VM, output(4, 0, "on"), output(5, 2, "e two")) // a restarted worker reads from the start
	if v := s.verdictOf("once"); v.Result != engagement.InScope || v.Blocked != 3 || v.LiveVMs != 1 {
		t.Errorf("so far the verdict is %+v", v)
	}

	// Batch 6 never comes, and with it go two packets.
	p.report(job.VM,
		wire.Batch{Number: 7, Traffic: &wire.Traffic{Counters: &engagement.Counters{Blocked: 5}, Final: true}},
		wire.Batch{Number: 8, RunEnded: &wire.RunEnded{Run: job.Run, State: engagement.RunFinished, ExitCode: new(0)}},
		wire.Batch{Number: 9, VMEnded: &wire.VMEnded{}})
	out, err := s.Output(t.Context(), owner, job.Run, 0, 0)
	s.ok(err)
	var text []byte
	for _, chunk := range out.Chunks {
		text = append(text, chunk.Data...)
	}
	if string(text) != "one two" || !out.Done || !slices.Equal(out.Run.Conditions, []engagement.Condition{engagement.WasBlocked}) {
		t.Errorf("the output is %q, of %+v", text, out.Run)
	}
	if v := s.verdictOf("once"); v.Result != engagement.Incomplete || v.Unaccounted != 2 {
		t.Errorf("in the end the verdict is %+v", v)
	}
}
