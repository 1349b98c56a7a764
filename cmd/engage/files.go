package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"engage/internal/disk"
	"engage/internal/textfile"
)

// openInput opens a file, or standard input for "-".
func openInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(path)
}

// readText reads a small file that a person may have saved, such as a key.
func readText(path string) (string, error) {
	const most = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, most+1))
	if err != nil {
		return "", err
	}
	text, bad := textfile.Decode(data)
	switch {
	case len(data) > most:
		return "", fmt.Errorf("%s is not a short text: it holds more than 1 MiB", path)
	case bad != nil:
		return "", fmt.Errorf("%s is not a short text: %w", path, bad)
	}
	return text, nil
}

// deliver writes a download to a file, or else to standard output.
func deliver(cmd *cobra.Command, path string, body io.ReadCloser) error {
	defer body.Close()
	if path == "" || path == "-" {
		_, err := io.Copy(guarded(cmd.OutOrStdout()), body)
		return err
	}
	_, err := save(path, body)
	if err == nil {
		say(cmd, "wrote %s", path)
	}
	return err
}

// save replaces a plain file, and writes through anything else.
func save(path string, r io.Reader) (size int64, err error) {
	write := func(w io.Writer) (err error) {
		size, err = io.Copy(guarded(w), r)
		return err
	}
	if replaceable(path) {
		err = replace(path, write)
		return size, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	err = errors.Join(write(f), f.Close())
	return size, err
}

// replaceable reports whether path is a plain file, or nothing. To rename over
// a device, a pipe or a link such as /dev/stdout would replace the thing itself.
func replaceable(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || info.Mode().IsRegular()
}

// replace writes a file that only its owner can read, whole or not at all, so
// that a write that breaks off does not cost an earlier one.
func replace(path string, write func(io.Writer) error) error {
	if !replaceable(path) {
		return fmt.Errorf("%s is not a plain file; choose another name", path)
	}
	return disk.Replace(path, 0o600, write)
}
