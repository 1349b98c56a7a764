package password

import (
	"strings"
	"testing"
)

func TestMatches(t *testing.T) {
	hash, err := Hash(t.Context(), "caf\u00e9 au lait")
	if err != nil || !strings.HasPrefix(hash, "$argon2id$v=19$m=65536,t=3,p=1$") {
		t.Fatalf("the hash is %q, and the error %v", hash, err)
	}
	for _, c := range []struct {
		password, hash   string
		matches, unknown bool
	}{
		{"cafe\u0301 au lait", hash, true, false},
		{"cafe au lait", hash, false, false},
		{"", "", false, false},
		// As 0.1.0 stored it.
		{"caf\u00e9 au lait", "$argon2id$v=19$m=65536,t=3,p=1$Ix3sgKVAJ7qcAWCP7J7O+w$z8+xMmA0YrQlcaFd74XIA94ymBr9VwHDZ9/mYqqtDCY", true, false},
		{"cafe au lait", hash[:strings.LastIndex(hash, "$")+1], false, true},
		{"caf\u00e9 au lait", strings.Replace(hash, "v=19", "v=20", 1), false, true},
		{"caf\u00e9 au lait", strings.Replace(hash, "t=3", "t=0", 1), false, true},
	} {
		if matches, err := Matches(t.Context(), c.password, c.hash); matches != c.matches || (err != nil) != c.unknown {
			t.Errorf("Matches(%q, %q) = %v, %v", c.password, c.hash, matches, err)
		}
	}
}
