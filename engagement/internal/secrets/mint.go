package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"
)

// Limits on a value. A shorter one could not be told from ordinary text.
const (
	MinBytes = 4
	MaxBytes = 64 << 10
)

const mintPatience = 30 * time.Second

var minterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// FindMinter returns the path of the program with this name in dir. Callers
// choose among the programs that the operator put there, and nothing else.
func FindMinter(dir, name string) (string, error) {
	if dir != "" && minterName.MatchString(name) {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if info, statErr := os.Stat(path); err == nil && statErr == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("the server has no minter %.70q; put an executable of that name in its folder of minters", name)
}

// Mint runs a minter and returns what it prints, less the end of a single line.
// Its environment is env and a PATH: the server's own holds the database's
// password. Its standard error is dropped, since that may hold a value too.
func Mint(ctx context.Context, dir, name string, env ...string) ([]byte, error) {
	path, err := FindMinter(dir, name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, mintPatience)
	defer cancel()
	var out bounded
	cmd := exec.CommandContext(ctx, path)
	env = append(env, "PATH=/usr/local/bin:/usr/bin:/bin")
	cmd.Env, cmd.Dir = env, filepath.Dir(path)
	cmd.Stdout, cmd.WaitDelay = &out, time.Second
	switch err := cmd.Run(); {
	case len(out) > MaxBytes:
		return nil, fmt.Errorf("the minter %s printed more than %d KiB", name, MaxBytes>>10)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the minter %s did not finish within %v", name, mintPatience)
	case err != nil:
		return nil, fmt.Errorf("the minter %s failed: %w", name, err)
	}
	if line := bytes.TrimRight(out, "\r\n"); !bytes.ContainsRune(line, '\n') {
		return line, nil
	}
	return out, nil
}

type bounded []byte

func (b *bounded) Write(p []byte) (int, error) {
	if *b = append(*b, p...); len(*b) > MaxBytes {
		return 0, errors.New("too much")
	}
	return len(p), nil
}
