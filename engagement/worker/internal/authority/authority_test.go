package authority

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"engage/engagement/internal/wire"
)

// A bench is a table with a clock that only the test moves.
type bench struct {
	*Table
	time     time.Duration
	confirms int
}

func newBench() *bench {
	b := &bench{time: time.Hour}
	b.Table = New(func() time.Duration { return b.time }, func() { b.confirms++ })
	return b
}

func (b *bench) holder(engagement string) *Holder {
	h := b.Join()
	h.Belong(engagement)
	return h
}

func grant(serial, epoch int64, length time.Duration) wire.Grant {
	return wire.Grant{Engagement: "e", Serial: serial, Epoch: epoch, For: length, Share: wire.WholeShare}
}

func TestTimeLeft(t *testing.T) {
	noShare := grant(1, 1, time.Second)
	noShare.Share = 0
	for name, c := range map[string]struct {
		grant              wire.Grant
		delay, later, want time.Duration
	}{
		"it counts from the question":    {grant(1, 1, 3*time.Second), time.Second, 0, 2 * time.Second},
		"it runs out":                    {grant(1, 1, 3*time.Second), 0, 3 * time.Second, 0},
		"an answer that came too late":   {grant(1, 1, 3*time.Second), time.Minute, 0, 0},
		"a server cannot give more":      {grant(1, 1, time.Hour), 0, 0, 4500 * time.Millisecond},
		"nothing leaves without a share": {noShare, 0, 0, 0},
	} {
		b := newBench()
		h, accept := b.holder("e"), b.Ask().Accept
		b.time += c.delay
		accept(c.grant)
		terms := h.Bind()
		if b.time += c.later; terms.Left() != c.want {
			t.Errorf("%s: %v left, want %v", name, terms.Left(), c.want)
		}
	}
}

func TestOnlyItsOwnGrantReachesAVM(t *testing.T) {
	b := newBench()
	own, other := b.holder("e"), b.holder("other")
	b.Ask().Accept(grant(1, 1, time.Second))
	if len(own.Changed) != 1 || len(other.Changed) != 0 {
		t.Errorf("woken: its own VM %d times, another %d", len(own.Changed), len(other.Changed))
	}
	if terms := other.Bind(); terms.Known() || terms.Left() != 0 {
		t.Errorf("a VM without a grant has %+v", terms)
	}
}

// A claim's answer may arrive after a pause that was ordered later, and after the engagement's last VM has left.
func TestLateAnswerDoesNotUndoAPause(t *testing.T) {
	b := newBench()
	first, claiming := b.holder("e"), b.Join()
	late := b.Ask().AcceptClaim
	b.Ask().Accept(grant(2, 2, 0))
	first.Leave()
	b.Applied()
	late(grant(1, 1, time.Second))
	claiming.Belong("e")
	if left := claiming.Bind().Left(); left != 0 {
		t.Errorf("it may send for %v", left)
	}
	claiming.Leave()
	if b.Applied(); len(b.Applied()) != 0 {
		t.Error("an engagement with no VM is not forgotten")
	}
}

// Whatever the order of events, the server is told exactly the oldest grant that a VM may still act on.
func TestConfirmsOnlyWhatEveryVMFollows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, epoch := newBench(), int64(1)
		type vm struct {
			*Holder
			bound   bool
			read    Terms
			follows int64
		}
		vms := rapid.SampledFrom([]*vm{{Holder: b.holder("e")}, {Holder: b.holder("e")}})
		all := map[*vm]bool{}
		b.Ask().Accept(grant(epoch, epoch, time.Second))
		t.Repeat(map[string]func(*rapid.T){
			"change": func(*rapid.T) { epoch++; b.Ask().Accept(grant(epoch, epoch, time.Second)) },
			"stale":  func(*rapid.T) { b.Ask().Accept(grant(epoch-1, epoch-1, time.Second)) },
			"bind":   func(t *rapid.T) { v := vms.Draw(t, "vm"); v.read, v.bound, all[v] = v.Bind(), true, true },
			"unbind": func(t *rapid.T) { v := vms.Draw(t, "vm"); v.Unbind(); v.bound = false },
			"follow": func(t *rapid.T) {
				v, before := vms.Draw(t, "vm"), b.confirms
				if v.Follow(v.read); v.read.Epoch != v.follows && b.confirms == before {
					t.Fatal("the server is left waiting")
				}
				v.follows = v.read.Epoch
			},
			"": func(t *rapid.T) {
				want := epoch
				for v := range all {
					if v.bound {
						want = min(want, v.follows)
					}
				}
				if got := b.Applied(); len(got) != 1 || got[0].Epoch != want || got[0].Serial != want {
					t.Fatalf("applied %+v, want %d", got, want)
				}
			},
		})
	})
}

// A server that takes three seconds over each beat, or any time over a claim, never interrupts traffic.
func TestSlowAnswersLeaveNoGap(t *testing.T) {
	const delay = 3
	b := newBench()
	h, claim := b.holder("e"), b.Ask()
	var beats []Question
	for second := range int64(20) {
		if beats = append(beats, b.Ask()); second > delay && h.Bind().Left() == 0 {
			t.Fatalf("shut after %d s", second)
		}
		if second >= delay {
			beats[second-delay].Accept(grant(2*second, 1, wire.Authority))
		}
		if second == 10 {
			claim.AcceptClaim(grant(2*second+1, 1, wire.Authority))
		}
		b.time += wire.BeatInterval
	}
}

func TestClaimDoesNotReopenAShutVM(t *testing.T) {
	b := newBench()
	h := b.holder("e")
	b.Ask().AcceptClaim(grant(1, 1, wire.Authority))
	if h.Bind().Left() == 0 {
		t.Fatal("the first VM cannot send on its claim")
	}
	b.time += time.Minute
	b.Ask().AcceptClaim(grant(2, 1, wire.Authority))
	if left := h.Bind().Left(); left != 0 || b.confirms == 0 {
		t.Errorf("it may send for %v, and %d beats were asked for", left, b.confirms)
	}
	if b.Ask().Accept(grant(3, 1, wire.Authority)); h.Bind().Left() == 0 {
		t.Error("a beat does not reopen it")
	}
}

func TestSleepEndsAuthority(t *testing.T) {
	b := newBench()
	h := b.holder("e")
	b.Ask().Accept(grant(1, 1, wire.Authority))
	<-h.Changed
	if b.Expire(); len(h.Changed) != 0 {
		t.Fatal("woken while its terms hold")
	}
	b.time += time.Hour
	if err := b.Watch(t.Context()); err != nil {
		t.Fatal(err)
	}
	select {
	case <-h.Changed:
	case <-time.After(time.Minute):
		t.Fatal("its lease is not taken back")
	}
	if terms := h.Bind(); !terms.Stale() || terms.Left() != 0 {
		t.Errorf("its terms are %+v", terms)
	}
}

// A time namespace with an offset on one clock is a host that has slept for a day.
func TestClockRunsDuringSleep(t *testing.T) {
	if os.Getenv("SLEPT") != "" {
		var awake unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &awake); err != nil || SinceBoot()-time.Duration(awake.Nano()) < 24*time.Hour {
			t.Fatalf("the clock has missed the day: %v", err)
		}
		return
	}
	if testing.Short() {
		t.Skip("it makes a namespace")
	}
	cmd := exec.Command("unshare", "--time", "--boottime=86400", "--fork", os.Args[0], "-test.run="+t.Name())
	cmd.Env = []string{"SLEPT=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}
