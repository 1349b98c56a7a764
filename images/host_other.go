//go:build !linux

package images

import (
	"context"
	"errors"
	"os/exec"
)

// Elsewhere than on Linux, checkHost refuses a build before it gets here.

func lock(context.Context, string, func()) (func(), error) { return nil, errors.ErrUnsupported }

func fileSystem(string) (uint64, bool, error) { return 0, false, errors.ErrUnsupported }

func contain(cmd *exec.Cmd) *exec.Cmd { return cmd }
