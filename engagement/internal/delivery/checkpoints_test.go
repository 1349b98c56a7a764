package delivery

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"engage/engagement/internal/ledger"
)

func TestEvidenceKeyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	var signers [2]*ledger.Signer
	for i := range signers {
		var err error
		if signers[i], err = OpenSigner(path); err != nil {
			t.Fatal(err)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || signers[0].Public() != signers[1].Public() {
		t.Errorf("two servers have the keys %s and %s, in %v (%v)", signers[0].Public(), signers[1].Public(), info, err)
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenSigner(path); err == nil || !strings.Contains(err.Error(), "backup") {
		t.Errorf("an emptied key file gives %v, and must not be replaced unasked", err)
	}
}
