package vault

import (
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store/accounts"
)

func TestAValueOpensOnlyUnderItsOwnTermsAndKey(t *testing.T) {
	here := New(nil, secrets.NewKey(), "")
	row := accounts.Secret{EngagementID: "eng-1", Secret: engagement.Secret{Key: "api", Hosts: []string{"api.example.com"}, Header: "Authorization"}}
	row.Sealed = here.secretKey.Seal(secretLabel(&row), []byte("a value"))
	if value, err := here.valueOf(t.Context(), &row); string(value) != "a value" {
		t.Fatalf("got %q, %v", value, err)
	}

	moved := row
	moved.Hosts = []string{"www.example.com"}
	if _, err := here.valueOf(t.Context(), &moved); engagement.CodeOf(err) == "" || !strings.Contains(err.Error(), "has been changed") {
		t.Errorf("with another host it gives %v", err)
	}
	if _, err := New(nil, secrets.NewKey(), "").valueOf(t.Context(), &row); engagement.CodeOf(err) == "" || !strings.Contains(err.Error(), "the same secret key") {
		t.Errorf("under another key it gives %v", err)
	}
}
