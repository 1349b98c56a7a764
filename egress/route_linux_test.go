package egress

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestResolversBehindAStubAreFound(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]string{
		"nameserver 192.0.2.1\nnameserver 2001:db8::1\n":        "[192.0.2.1:53 [2001:db8::1]:53]",
		"# mine\r\nnameserver\t192.0.2.1 # first\r\n":           "[192.0.2.1:53]",
		"nameserver fe80::1%eth0\nnameserver 192.0.2.1":         "[192.0.2.1:53]",
		"nameserver 127.0.0.53\nnameserver ::1\nnameserver x\n": "[192.0.2.53:53]",
		"": "[192.0.2.53:53]",
	} {
		for name, text := range map[string]string{"first": text, "behind": "nameserver 192.0.2.53"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := fmt.Sprint(resolversIn(filepath.Join(dir, "first"), filepath.Join(dir, "missing"), filepath.Join(dir, "behind"))); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
