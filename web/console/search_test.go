package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"engage/engagement"
)

func TestEveryTableIsSearchedAlike(t *testing.T) {
	t.Parallel()
	s, ctx := newStack(t, Config{}), t.Context()
	ids, theirs, owner := s.open(t, "ours"), s.open(t, "theirs"), s.holder(t, ownerToken)
	s.addUser(t, "tester", engagement.Operator, "ours")
	s.addUser(t, "stranger", engagement.Operator, "theirs")
	for name, key := range map[string]string{"ours": "shop_key", "theirs": "bank_key"} {
		must(s.SetSecret(ctx, s.owner, name, key, engagement.SecretRequest{Value: []byte("what nobody may guess")}))
	}
	const ours = "/engagements/ours"
	for _, c := range []struct{ path, text, found, foreign string }{
		{"/users", "test", "<strong>tester", ""},
		{ours + "/roles", "test", "<strong>tester", "stranger"},
		{ours + "/tokens", ids["tokens"], "revoke-" + ids["tokens"], theirs["tokens"]},
		{ours + "/approvals", "203.0.113.4", "/approvals/" + ids["approvals"], theirs["approvals"]},
		{ours + "/vms", ids["vms"], "remove-" + ids["vms"], theirs["vms"]},
		{ours + "/runs", ids["runs"], "/runs/" + ids["runs"], theirs["runs"]},
		{ours + "/sources", "nuclei", "/sources/" + ids["sources"], theirs["sources"]},
		{ours + "/secrets", "shop", "<strong>shop_key", "bank_key"},
		{ours + "/audit", ids["runs"], "run.queued", theirs["runs"]},
	} {
		t.Run(c.path, func(t *testing.T) {
			search := func(text string) answer { return owner.get(c.path + "?text=" + url.QueryEscape(text)) }
			page := search(" " + strings.ToUpper(c.text))
			if page.expect(t, http.StatusOK, c.found); strings.Contains(page.body, "Nothing matches") {
				t.Error("it is not found")
			}
			for _, text := range []string{"%", "what nobody may guess", c.foreign} {
				if text != "" {
					search(text).expect(t, http.StatusOK, "Nothing matches")
				}
			}
			if status := search("\x00\xff").status; status >= http.StatusInternalServerError {
				t.Errorf("bytes that are no text give %d", status)
			}
		})
	}
}
