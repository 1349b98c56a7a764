package backend

import (
	"fmt"
	"os"
	"path/filepath"
)

// ShortPath calls f with another name for path, short enough for a Unix socket
// however deep the state folder lies.
func ShortPath(path string, f func(short string) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return f(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
