package lab

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"time"
)

// authority signs the certificates of one lab. Its key never leaves memory.
type authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func newAuthority(t T) authority {
	t.Helper()
	key := newKey(t)
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: "engage lab CA"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	return authority{authority{cert, key}.sign(t, cert, key), key}
}

func newKey(t T) crypto.Signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, "make a key", err)
	return key
}

func (a authority) sign(t T, template *x509.Certificate, key crypto.Signer) *x509.Certificate {
	t.Helper()
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 3, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	check(t, "sign a certificate", err)
	cert, err := x509.ParseCertificate(der)
	check(t, "read a certificate", err)
	return cert
}

func (h *Host) certificates(t T, key crypto.Signer, names []string) []tls.Certificate {
	t.Helper()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: h.Name},
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return []tls.Certificate{{Certificate: [][]byte{h.lab.ca.sign(t, template, key).Raw}, PrivateKey: key}}
}

// CA returns, as PEM, the certificate that vouches for the lab's TLS services.
func (l *Lab) CA() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.ca.cert.Raw})
}

// HTTPS is HTTP over sound TLS, with a certificate for the given names and
// addresses.
func (h *Host) HTTPS(t T, address string, handler http.Handler, names ...string) {
	t.Helper()
	h.serveHTTP(t, tls.NewListener(h.Listen(t, address), &tls.Config{
		Certificates: h.certificates(t, newKey(t), names),
		NextProtos:   []string{"h2", "http/1.1"},
	}), handler)
}

// WeakTLS is HTTPS as a neglected appliance serves it: TLS 1.0, RC4, 3DES and a
// 1024-bit key. It gives a scanner something true to find.
func (h *Host) WeakTLS(t T, address string, names ...string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	check(t, "make a key", err)
	h.serveHTTP(t, tls.NewListener(h.Listen(t, address), &tls.Config{
		Certificates: h.certificates(t, key, names),
		MinVersion:   tls.VersionTLS10,
		MaxVersion:   tls.VersionTLS12,
		CipherSuites: []uint16{
			tls.TLS_RSA_WITH_RC4_128_SHA,
			tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA,
			tls.TLS_RSA_WITH_AES_128_CBC_SHA,
			tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
		},
	}), nil)
}
