package evidence

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
)

// An account holds one VM's records against its kernel's counters.
type account struct {
	order       int
	vm          string
	from, ended time.Time
	// counted is what the kernel last said.
	recorded, counted engagement.Counters
	unaccounted       int64
	lostBatches       bool
	sealed            bool
}

func (a *audit) account(e ledger.Entry) *account {
	if a.accounts[e.Subject] == nil {
		a.opened++
		a.accounts[e.Subject] = &account{order: a.opened, vm: e.Subject, from: e.At}
	}
	return a.accounts[e.Subject]
}

// book takes an entry about a VM, after its records.
func (a *audit) book(e ledger.Entry) error {
	var data struct {
		ledger.Traffic
		MissingBatches int64 `json:"missing_batches"`
		Sealed         bool  `json:"sealed"`
	}
	if err := json.Unmarshal(e.Data, &data); err != nil {
		return err
	}
	c := a.account(e)
	switch e.Kind {
	case ledger.KindTraffic:
		if data.Counters != nil {
			c.counted, c.unaccounted = *data.Counters, data.Counters.Distance(c.recorded)
			c.sealed = c.sealed || data.Final
		}
	case ledger.KindGap:
		c.lostBatches = c.lostBatches || data.MissingBatches > 0
	case ledger.KindVMEnded, ledger.KindVMLost:
		// The server's word is taken only for a VM that never had a network.
		c.ended, c.sealed = e.At, c.sealed || data.Sealed && c.recorded == engagement.Counters{} && c.counted == c.recorded
	}
	// A VM that was given up for lost may yet report, and be sealed.
	if c.sealed && !c.ended.IsZero() {
		a.settle(c)
	}
	return nil
}

func (a *audit) settle(c *account) {
	delete(a.accounts, c.vm)
	a.judge.Forget(c.vm)
	if c.sealed {
		c.unaccounted = c.counted.Distance(c.recorded) // nothing may follow the seal
	}
	gap := engagement.Gap{VM: c.vm, From: c.from, Until: c.ended, Packets: c.unaccounted}
	if c.ended.IsZero() {
		gap.Until = a.Signed
		a.Verdict.LiveVMs++
	}
	switch {
	case c.unaccounted != 0:
		gap.Reason = "the records differ from the kernel's counters"
	case c.lostBatches:
		gap.Reason = "batches of its evidence never arrived"
	case c.sealed:
		return
	case c.ended.IsZero():
		gap.Reason = "it was alive when the bundle was made, so its record may go on; export again once it has ended"
	default:
		gap.Reason = "it was never sealed with its final counters"
	}
	a.Verdict.Unaccounted += c.unaccounted
	a.gap(gap)
}

func (a *audit) settleAll() {
	for _, c := range slices.SortedFunc(maps.Values(a.accounts), func(x, y *account) int { return x.order - y.order }) {
		a.settle(c)
	}
}
