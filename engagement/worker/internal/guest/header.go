package guest

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"engage/vm"
)

//go:embed identified.sh
var identified []byte

// identifiable are the tools that the script knows.
var identifiable = []string{"curl", "dirb", "ffuf", "git", "gobuster", "sqlmap", "wafw00f", "whatweb"}

// identifyTools puts the script ahead of each of those tools that the guest has, once. It needs g.briefing.
func (g *Guest) identifyTools(ctx context.Context) error {
	if g.identifying {
		return nil
	}
	for _, tool := range identifiable {
		_, err := g.Files(ctx, "/usr/bin/"+tool, vm.Limits{Files: 1, Bytes: 1}, func(vm.File, io.Reader) error { return nil })
		if err == nil {
			err = g.WriteFile(ctx, "/usr/local/sbin/"+tool, 0o755, bytes.NewReader(identified))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot give %s the scope's header: %w", tool, err)
		}
	}
	g.identifying = true
	return nil
}
