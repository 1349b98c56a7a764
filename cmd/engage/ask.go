package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/scope"
	"engage/web/client"
)

// ask returns the line that a person types, or "" after Ctrl-C.
func ask(cmd *cobra.Command, question string) string {
	fmt.Fprint(cmd.ErrOrStderr(), safe.Line(question), " ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // the end of input is no answer
		typed <- strings.TrimSpace(line)
	}()
	select {
	case line := <-typed:
		return line
	case <-cmd.Context().Done():
		return ""
	}
}

// confirmEmulation asks a person before the local worker emulates, unless the scope or the environment has decided.
func confirmEmulation(cmd *cobra.Command, c *client.Client, sc *scope.Scope) error {
	if remote() || os.Getenv("ENGAGE_BACKEND") != "" || sc.Line("isolation") > 0 || !isTerminal(cmd.InOrStdin()) {
		return nil
	}
	workers, err := c.Workers(cmd.Context())
	if err != nil || !slices.ContainsFunc(workers, func(w engagement.Worker) bool { return w.Online && w.Platform.Isolation == engagement.Emulated }) {
		return err
	}
	answer := ask(cmd, "KVM does not work here, so VMs would be emulated, which is slow and no hardware boundary. Go on? [y/N]")
	if !strings.HasPrefix(strings.ToLower(answer), "y") {
		return errors.New("nothing was started; `engage doctor` says what is wrong with KVM, and `isolation: any` in the scope accepts emulation")
	}
	return nil
}
