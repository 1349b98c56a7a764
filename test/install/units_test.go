package install_test

import (
	"strings"
	"testing"

	"engage/test/lab"
)

// The units run under a real systemd, in an emulated machine that has no network device.
func TestServerUnderSystemd(t *testing.T) {
	lab.NeedLong(t)
	lab.NeedRoot(t)
	console := sh(t, lab.TempDir(t), `make -C "$CHECKOUT" package DIST="$PWD/job"
		cp "$CHECKOUT/test/install/testdata/units.sh" job
		export CGO_ENABLED=0
		go build -C "$CHECKOUT" -trimpath -buildvcs=false -ldflags='-s -w' -o "$PWD/job/kvmhost-init" ./test/kvmhost/init
		go build -C "$CHECKOUT" -o "$PWD/kvmhost" ./test/kvmhost
		timeout 30m ./kvmhost -systemd job 'sh units.sh'`)
	for line := range strings.Lines(console) {
		if strings.HasPrefix(line, "ok: ") {
			t.Log(strings.TrimSpace(line))
		}
	}
}
