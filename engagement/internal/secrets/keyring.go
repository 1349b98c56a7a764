package secrets

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

// A Keyring holds one engagement's own keys.
type Keyring struct {
	// Snapshots encrypts those that held a secret, and Recordings every recording.
	Snapshots  Key `json:"snapshots"`
	Recordings Key `json:"recordings"`
	// Certificate, in DER, and PrivateKey, in PKCS #8, are the proxy's CA.
	Certificate []byte `json:"certificate"`
	PrivateKey  []byte `json:"private_key"`
}

// NewKeyring makes the keys of the engagement with this ID.
func NewKeyring(id string) (k Keyring, err error) {
	k.Snapshots, k.Recordings = NewKey(), NewKey()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return k, err
	}
	// It ends with the engagement, whose end can be moved, so the date is only a bound.
	ca := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "engage proxy " + id},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if k.Certificate, err = x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key); err != nil {
		return k, err
	}
	k.PrivateKey, err = x509.MarshalPKCS8PrivateKey(key)
	return k, err
}

// Authority returns the proxy's CA.
func (k Keyring) Authority() (_ *tls.Certificate, err error) {
	ca := &tls.Certificate{Certificate: [][]byte{k.Certificate}}
	if ca.Leaf, err = x509.ParseCertificate(k.Certificate); err != nil {
		return nil, err
	}
	ca.PrivateKey, err = x509.ParsePKCS8PrivateKey(k.PrivateKey)
	return ca, err
}

// Placeholder is what a guest holds in place of a brokered secret. It confers
// nothing, and is the same in every VM, so that it is still good in a fork.
func Placeholder(key string) string {
	return fmt.Sprintf("engage-placeholder-%.8x", sha256.Sum256([]byte(key)))
}
