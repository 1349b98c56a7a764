// Package password hashes and checks people's passwords.
//
// A hash is argon2id in the PHC string format, which carries its own version
// and cost:
//
//	$argon2id$v=19$m=65536,t=3,p=1$SALT$KEY
//
// SALT and KEY are in base64 without padding. A password is hashed in Unicode's
// form NFKC, so that it does not matter how a keyboard composes an accent.
package password

import (
	"context"
	"errors"

	"github.com/alexedwards/argon2id"
	"golang.org/x/sync/semaphore"
	"golang.org/x/text/unicode/norm"
)

var (
	cost = &argon2id.Params{Memory: 64 << 10, Iterations: 3, Parallelism: 1, SaltLength: 16, KeyLength: 32}
	// turns bounds the memory that a flood of sign-ins can make a server hold.
	turns = semaphore.NewWeighted(2)
)

// Hash returns a password's hash, with a fresh salt.
func Hash(ctx context.Context, password string) (string, error) {
	if err := turns.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer turns.Release(1)
	return argon2id.CreateHash(norm.NFKC.String(password), cost)
}

// Matches reports whether a password has this hash. The empty hash matches
// nothing and takes as long, so the time does not tell which accounts exist.
func Matches(ctx context.Context, password, hash string) (bool, error) {
	if hash == "" {
		_, err := Hash(ctx, password)
		return false, err
	}
	// The library would compare as few bytes as the hash has, and panic at a cost of zero.
	if c, _, _, err := argon2id.DecodeHash(hash); err != nil || c.Iterations == 0 || c.Parallelism == 0 || c.KeyLength != cost.KeyLength {
		return false, errors.New("a stored password's hash has an unknown format; upgrade engage, or set the password again")
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer turns.Release(1)
	return argon2id.ComparePasswordAndHash(norm.NFKC.String(password), hash)
}
