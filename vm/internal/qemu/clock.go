//go:build linux

package qemu

import (
	"fmt"
	"time"
)

// emulatedClock returns kernel arguments that state the rate of the time stamp
// counter, which an emulated guest shares with the host. Left to measure it on a
// busy host, the guest gets a clock that runs wrong, or hangs.
func emulatedClock() string {
	first, start := sample()
	time.Sleep(100 * time.Millisecond)
	last, end := sample()
	if last == first {
		return " no_timer_check"
	}
	return fmt.Sprintf(" no_timer_check tsc=reliable tsc_early_khz=%.0f", float64(last-first)/end.Sub(start).Seconds()/1000)
}

// sample reads the counter and the clock together: of several tries, the one
// that was disturbed least.
func sample() (ticks uint64, at time.Time) {
	best := time.Hour
	for range 16 {
		before, counter := time.Now(), readTSC()
		if took := time.Since(before); took < best {
			best, ticks, at = took, counter, before
		}
	}
	return ticks, at
}

// stillTimer stops the PC's interval timer, before a guest boots. Linux does not
// use it on this machine, and so leaves it to wake QEMU 36 times a second. It
// cannot be taken out, since saved VMs hold its state.
func (m *monitor) stillTimer() error {
	const controlPort, firstCountsOnce = 0x43, 0x30
	return m.call("human-monitor-command", object{"command-line": fmt.Sprintf("o /b %#x %#x", controlPort, firstCountsOnce)}, nil)
}
