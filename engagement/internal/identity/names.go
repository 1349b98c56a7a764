package identity

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

const nameRule = "use letters, digits, spaces and . _ @ + - ', and neither owner nor engage"

// nameForm leaves out the colon of a worker's name in the log.
var nameForm = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._@+'’-]*$`)

// mayName reports whether a token or an account may have a name. With a character
// that cannot be seen, it could pass for another.
func mayName(name string) bool {
	unseen := func(c rune) bool {
		return unicode.In(c, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
	}
	return nameForm.MatchString(name) && !strings.ContainsFunc(name, unseen) && name != owner.Name && name != txn.System.Name
}

// nameOnRecord marks the name of a token if an account has it too, since runs,
// flows and reports show only names. No name that is chosen holds a parenthesis.
func nameOnRecord(ctx context.Context, q store.Queries, token string) (string, error) {
	_, err := q.UserNamed(ctx, userName(token))
	if errors.Is(err, pg.ErrNotFound) {
		return token, nil
	}
	if err != nil {
		return "", fmt.Errorf("look for an account with the token's name: %w", err)
	}
	return token + " (token)", nil
}
