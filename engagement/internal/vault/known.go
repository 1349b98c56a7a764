package vault

import (
	"context"

	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store"
)

// Known returns the function that finds an engagement's secrets for redaction:
// those that are set, and those that its VMs hold, such as minted ones. A value
// that this server cannot open is left out, so that it never holds up a stop.
func Known(v *Vault) func(context.Context, store.Queries, string) (*secrets.Redactor, error) {
	return func(ctx context.Context, q store.Queries, engagementID string) (*secrets.Redactor, error) {
		set, err := q.AllSecrets(ctx, engagementID)
		if err != nil {
			return nil, err
		}
		issued, err := q.AllIssued(ctx, engagementID)
		if err != nil {
			return nil, err
		}
		known := new(secrets.Redactor)
		add := func(label string, sealed []byte) {
			if value, err := v.secretKey.Open(label, sealed); err == nil {
				known.Add(value)
			}
		}
		for _, s := range set {
			add(secretLabel(s), s.Sealed)
		}
		for _, i := range issued {
			add(issuedLabel(i), i.Sealed)
		}
		return known, nil
	}
}
