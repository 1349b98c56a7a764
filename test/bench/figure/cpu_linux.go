package figure

import (
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime reads the processes' CPU clocks. The ticks in /proc are too coarse for an idle VM.
func CPUTime(pids ...int) (sum time.Duration) {
	for _, pid := range pids {
		const scheduled = 2 // as in clock_getcpuclockid(3)
		var t unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|scheduled), &t) == nil { // or it has ended
			sum += time.Duration(t.Nano())
		}
	}
	return sum
}
