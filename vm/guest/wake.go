//go:build linux

package guest

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

// wake readies a guest that was saved or paused, and only then thaws its processes.
func (a *agent) wake(c *call) error {
	now := unix.NsecToTimespec(c.Time)
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, &now); err != nil {
		return fmt.Errorf("setting the clock: %w", err)
	}
	a.execs.clockSet(c.Time)
	if err := reseed(c.Seed); err != nil {
		return fmt.Errorf("reseeding: %w", err)
	}
	if c.Fork {
		a.execs.forgetEnded()
		outgoing.discard()
		c.reply.FilesLabel, c.reply.PaceLabel = a.labels.holding(wire.OpUntar), a.labels.holding(wire.OpPace)
		if err := dropConnections(c.conn); err != nil {
			return fmt.Errorf("dropping the original's connections: %w", err)
		}
	}
	return commands.set("cgroup.freeze", 0)
}

// reseed mixes seed into the kernel's pool, and has the generator take it up now
// instead of within a minute.
func reseed(seed []byte) error {
	f, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info := struct {
		bits, size int32
		data       [64]byte
	}{}
	info.size = int32(copy(info.data[:], seed))
	info.bits = 8 * info.size
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&info))); errno != 0 {
		return errno
	}
	return unix.IoctlSetInt(int(f.Fd()), unix.RNDRESEEDCRNG, 0)
}
