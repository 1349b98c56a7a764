// Package secrets encrypts secrets, mints them, and keeps their values out of text.
//
// Sealed data is a version byte, 1, and then XChaCha20-Poly1305: a random nonce
// of 24 bytes, the ciphertext and the tag. The version and a label are the
// associated data. The label says where the data belongs, so whoever can write
// to the database cannot move a value to another name or engagement.
package secrets

import (
	"crypto/rand"
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"
)

const sealVersion = 1

// A Key encrypts.
type Key [chacha20poly1305.KeySize]byte

// NewKey returns a random key.
func NewKey() (k Key) {
	rand.Read(k[:])
	return k
}

// ErrWrongKey means that data was sealed with another key or label, or was changed.
var ErrWrongKey = errors.New("it was encrypted with another key, or has been changed")

// Seal encrypts data.
func (k Key) Seal(label string, data []byte) []byte {
	aead, _ := chacha20poly1305.NewX(k[:]) // the key has the right size
	nonce := make([]byte, aead.NonceSize())
	rand.Read(nonce)
	return aead.Seal(append([]byte{sealVersion}, nonce...), nonce, data, append([]byte{sealVersion}, label...))
}

// Open undoes Seal.
func (k Key) Open(label string, sealed []byte) ([]byte, error) {
	aead, _ := chacha20poly1305.NewX(k[:])
	head := 1 + aead.NonceSize()
	if len(sealed) < head {
		return nil, ErrWrongKey
	}
	if sealed[0] > sealVersion {
		return nil, fmt.Errorf("it has format %d, and this engage reads format %d; upgrade engage", sealed[0], sealVersion)
	}
	data, err := aead.Open(nil, sealed[1:head], sealed[head:], append([]byte{sealed[0]}, label...))
	if err != nil {
		return nil, ErrWrongKey
	}
	return data, nil
}
