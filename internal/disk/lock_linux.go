package disk

import (
	"context"
	"errors"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"engage/internal/sleep"
)

// Forever is the patience of a caller who waits until its context ends.
const Forever = time.Duration(math.MaxInt64)

// Lock locks path against other processes and goroutines until the file is
// closed, or its holder dies. After patience it gives up with EWOULDBLOCK.
func Lock(ctx context.Context, path string, patience time.Duration) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for start := time.Now(); ; {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) && time.Since(start) < patience {
			err = sleep.For(ctx, 20*time.Millisecond)
		}
		if err != nil {
			f.Close()
			return nil, err
		}
	}
}
