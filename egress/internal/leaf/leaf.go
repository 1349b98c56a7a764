// Package leaf makes the certificates that a guest is shown in place of a server's.
package leaf

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"
)

// A Cache holds those that one authority has issued.
type Cache struct {
	mu     sync.Mutex
	byName map[string]*tls.Certificate
}

// The guest chooses the names, so their number is bounded.
const maxLeaves = 1000

// Issue returns a certificate for a name or an address. Without an authority it signs itself.
func (l *Cache) Issue(ca *tls.Certificate, name string) (*tls.Certificate, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if c := l.byName[name]; c != nil && c.Leaf.NotAfter.Sub(now) > 24*time.Hour {
		return c, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// The subject tells whoever reads a scanner's report that this is not the target's.
	leaf := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"engage proxy"}}, DNSNames: []string{name},
		NotBefore: now.Add(-24 * time.Hour), NotAfter: now.AddDate(0, 3, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if addr := net.ParseIP(name); addr != nil {
		leaf.DNSNames, leaf.IPAddresses = nil, []net.IP{addr}
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: leaf, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	if l.byName == nil || len(l.byName) >= maxLeaves {
		l.byName = map[string]*tls.Certificate{}
	}
	l.byName[name] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
	return l.byName[name], nil
}
