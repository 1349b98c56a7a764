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
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

const (
	costFormat = "m=%d,t=%d,p=%d"
	saltSize   = 16
	keySize    = 32
)

type cost struct {
	memoryKiB, passes uint32
	lanes             uint8
}

var (
	current  = cost{memoryKiB: 64 << 10, passes: 3, lanes: 1}
	encoding = base64.RawStdEncoding
	// turns bounds the memory that a flood of sign-ins can make a server hold.
	turns = make(chan struct{}, 2)
)

func (c cost) derive(ctx context.Context, password string, salt []byte) ([]byte, error) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return argon2.IDKey(norm.NFKC.Bytes([]byte(password)), salt, c.passes, c.memoryKiB, c.lanes, keySize), nil
}

func format(salt, key []byte) string {
	return fmt.Sprintf("$argon2id$v=19$"+costFormat+"$%s$%s",
		current.memoryKiB, current.passes, current.lanes, encoding.EncodeToString(salt), encoding.EncodeToString(key))
}

// Hash returns a password's hash, with a fresh salt.
func Hash(ctx context.Context, password string) (string, error) {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	key, err := current.derive(ctx, password, salt)
	return format(salt, key), err
}

// Matches reports whether a password has this hash. The empty hash matches
// nothing and takes as long, so the time does not tell which accounts exist.
func Matches(ctx context.Context, password, hash string) (bool, error) {
	if hash == "" {
		_, err := Hash(ctx, password)
		return false, err
	}
	unknown := errors.New("a stored password's hash has an unknown format; upgrade engage, or set the password again")
	rest, ok := strings.CutPrefix(hash, "$argon2id$v=19$")
	parts := strings.Split(rest, "$")
	if !ok || len(parts) != 3 {
		return false, unknown
	}
	var c cost
	_, costErr := fmt.Sscanf(parts[0], costFormat, &c.memoryKiB, &c.passes, &c.lanes)
	salt, saltErr := encoding.DecodeString(parts[1])
	want, keyErr := encoding.DecodeString(parts[2])
	if errors.Join(costErr, saltErr, keyErr) != nil || c.passes == 0 || c.lanes == 0 {
		return false, unknown
	}
	key, err := c.derive(ctx, password, salt)
	return err == nil && subtle.ConstantTimeCompare(key, want) == 1, err
}
