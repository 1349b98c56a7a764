package results

import (
	"context"
	"encoding/json"
	"errors"

	"engage/engagement"
	"engage/engagement/internal/mask"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
	"engage/findings"
)

// A cover is what redaction hid of a run's report. The report is parsed with the
// words put back, and what comes of it is then redacted. The zero cover changes nothing.
type cover struct {
	words  secrets.Words
	values *secrets.Redactor
	// lost says that there were words, and that their key went when the engagement was closed.
	lost bool
}

func (s *Results) coverOf(ctx context.Context, source *inventory.Source) (c cover, err error) {
	if source.Run == "" {
		return c, nil
	}
	blob := wire.WordsBlob(source.Blob)
	sealed, err := s.db.Part(ctx, wire.PartRef{Engagement: source.EngagementID, Blob: blob})
	if errors.Is(err, pg.ErrNotFound) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	known, err := s.vault.KnownTo(ctx, source.Run)
	if engagement.CodeOf(err) != "" {
		return cover{lost: true}, nil
	} else if err != nil {
		return c, err
	}
	data, err := known.Keyring.Recordings.Open(blob, sealed)
	if err != nil || json.Unmarshal(data, &c.words) != nil {
		return cover{lost: true}, nil //nolint:nilerr // no other try would open it
	}
	c.values = new(secrets.Redactor)
	c.values.Add(known.Values...)
	for _, word := range c.words { // its secret may have been removed since
		c.values.Add(word.Text)
	}
	return c, nil
}

// redact hides the secrets in the free text of what was parsed.
func (c cover) redact(pointer any) {
	if c.values != nil {
		mask.Texts(c.values.Text, pointer)
	}
}

// redactError hides the words that a parser's error may quote.
func (c cover) redactError(err error) error {
	if c.values == nil || errors.Is(err, findings.ErrNotReport) {
		return err
	}
	return errors.New(c.values.Text(err.Error()))
}
