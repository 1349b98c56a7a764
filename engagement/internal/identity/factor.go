package identity

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/hotp"
	"github.com/pquerna/otp/totp"

	"engage/engagement"
	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/txn"
)

// A second factor is a key for TOTP (RFC 6238), with the settings that every
// authenticator has: SHA-1, six digits, and steps of 30 seconds.
const (
	stepSeconds = 30
	// mostWrongCodes in a row lock an account until an admin unlocks it. Whoever sent them has the
	// password, and under a limit that time lifts they would guess a code in the end.
	mostWrongCodes = 20
)

// codeKey is 160 bits in base 32.
var codeKey = regexp.MustCompile(`^[A-Z2-7]{32}$`)

// keyLabel keeps one account's key from being copied to another's row.
func keyLabel(u *accounts.User) string { return "second factor " + u.ID }

// stepOf returns the step whose code this is, or 0. A clock may be one step off.
func stepOf(code, key string, now time.Time) int64 {
	code = strings.Join(strings.Fields(code), "") // authenticators show it in two halves
	current := now.Unix() / stepSeconds
	for step := current + 1; step >= current-1; step-- {
		if hotp.Validate(code, uint64(step), key) {
			return step
		}
	}
	return 0
}

// spendCode reports whether a code is the account's and is newer than the last
// that was taken. Of two who send the same, one gets it.
func (s *Accounts) spendCode(ctx context.Context, name, code string) (taken bool, err error) {
	if strings.TrimSpace(code) == "" { // which is no guess
		return false, nil
	}
	ctx = context.WithoutCancel(ctx) // hanging up must not keep a guess from being counted
	err = s.db.EditServer(ctx, txn.System, func(tx *txn.Tx) error {
		taken = false
		u, err := tx.LockUser(ctx, name)
		if err != nil || u.CodeKey == nil || u.WrongCodes >= mostWrongCodes {
			return err
		}
		key, err := s.secretKey.Open(keyLabel(u), u.CodeKey)
		if err != nil {
			return fmt.Errorf("opening the second factor of %s, which an admin can remove: %w", u.Name, err)
		}
		if step := stepOf(code, string(key), tx.Now); step > u.CodeStep {
			taken, u.CodeStep, u.WrongCodes = true, step, 0
		} else {
			u.WrongCodes++
		}
		return tx.SaveUser(ctx, u)
	})
	return taken && err == nil, err
}

// NewSecondFactor makes a key for the actor's authenticator, and its otpauth URL.
// It stores nothing: AddSecondFactor does.
func (s *Accounts) NewSecondFactor(ctx context.Context, a engagement.Actor) (key, url string, err error) {
	u, err := s.ownAccount(ctx, a)
	if err != nil {
		return "", "", err
	}
	made, err := totp.Generate(totp.GenerateOpts{Issuer: "engage", AccountName: u.Name, Period: stepSeconds, SecretSize: 20, Digits: otp.DigitsSix})
	if err != nil {
		return "", "", fmt.Errorf("making a key: %w", err)
	}
	return made.Secret(), made.URL(), nil
}

// AddSecondFactor makes the actor's sign-ins take a code. The proof has their password, and
// a code of the new key. It ends the account's sessions, and returns a new one.
func (s *Accounts) AddSecondFactor(ctx context.Context, a engagement.Actor, key string, proof Proof, from netip.Addr) (Session, error) {
	u, err := s.ownAccount(ctx, a)
	step := stepOf(proof.Code, key, txn.Now())
	switch {
	case err != nil:
		return Session{}, err
	case u.SecondFactor:
		return Session{}, engagement.Refuse(engagement.CodeConflict, "your account has a second factor; remove that first")
	case !codeKey.MatchString(key):
		return Session{}, txn.Invalid("that is no key of this server's; load the page again")
	case step == 0:
		return Session{}, txn.Invalid("that is not the code of this key; check the clock of your authenticator, and type the code that it shows now")
	}
	return s.changeProof(ctx, u, Proof{Password: proof.Password}, from, func(tx *txn.Tx, u *accounts.User) error {
		u.CodeKey, u.CodeStep, u.WrongCodes = s.secretKey.Seal(keyLabel(u), []byte(key)), step, 0
		return tx.Record(ctx, "user.second_factor_added", u.ID, txn.Fields{"name": u.Name})
	})
}

// RemoveSecondFactor lets the actor sign in with their password alone. It ends
// the account's sessions, and returns a new one.
func (s *Accounts) RemoveSecondFactor(ctx context.Context, a engagement.Actor, proof Proof, from netip.Addr) (Session, error) {
	u, err := s.ownAccount(ctx, a)
	if err != nil {
		return Session{}, err
	}
	return s.changeProof(ctx, u, proof, from, func(tx *txn.Tx, u *accounts.User) error { return removeCodeKey(ctx, tx, u) })
}

// removeCodeKey leaves it to the caller to save the account.
func removeCodeKey(ctx context.Context, tx *txn.Tx, u *accounts.User) error {
	if u.CodeKey == nil {
		return engagement.Refuse(engagement.CodeConflict, "%s has no second factor", u.Name)
	}
	u.CodeKey, u.SecondFactor = nil, false
	return tx.Record(ctx, "user.second_factor_removed", u.ID, txn.Fields{"name": u.Name})
}
