package authority

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// SinceBoot is the host's Clock. Unlike Go's own, it runs while the host sleeps.
func SinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for a clock that Linux lacks
	return time.Duration(now.Nano())
}

// Watch calls Expire ten times a second until ctx ends, and at once when the
// host wakes. The kernel does not count a lease down during sleep, so what is
// left of one must then be taken back.
func (t *Table) Watch(ctx context.Context) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("make a timer: %w", err)
	}
	timer, every := os.NewFile(uintptr(fd), "timer"), unix.NsecToTimespec(int64(100*time.Millisecond))
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: every, Value: every}, nil); err != nil {
		timer.Close()
		return fmt.Errorf("set a timer: %w", err)
	}
	context.AfterFunc(ctx, func() { timer.Close() })
	go func() {
		for count := make([]byte, 8); ; t.Expire() {
			if _, err := timer.Read(count); err != nil {
				return
			}
		}
	}()
	return nil
}
