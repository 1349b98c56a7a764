package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// readHidden asks for a line on a terminal, and does not echo it. Ctrl-C ends
// it, and leaves the terminal as it was.
func readHidden(cmd *cobra.Command, fd int, prompt string) ([]byte, error) {
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(cmd.ErrOrStderr(), prompt)
	defer fmt.Fprintln(cmd.ErrOrStderr())
	var line []byte
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case err := <-read:
		return line, err
	case <-cmd.Context().Done():
		return nil, errors.Join(errors.New("interrupted"), term.Restore(fd, before))
	}
}
