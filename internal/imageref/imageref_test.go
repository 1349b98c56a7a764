package imageref

import (
	"strings"
	"testing"
)

func TestNormal(t *testing.T) {
	for ref, want := range map[string]string{
		"debian": "debian:latest", strings.TrimPrefix(hub, "index.") + "library/debian:12": "debian:12", hub + "team/tool": "team/tool:latest",
		"localhost:5000/tool": "localhost:5000/tool:latest", "example.com/library/tool:1": "example.com/library/tool:1",
		"tool:1@sha256:ab": "tool@sha256:ab", "localhost:5000/tool@sha256:ab": "localhost:5000/tool@sha256:ab",
	} {
		if got := Normal(ref); got != want {
			t.Errorf("%s is %s, want %s", ref, got, want)
		}
	}
}
