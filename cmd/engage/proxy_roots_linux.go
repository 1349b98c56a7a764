package main

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"os"
)

// proxyRoots returns the system's certificates with those in a file, or nil if no file is named.
func proxyRoots(path string) (*x509.CertPool, error) {
	if path = cmp.Or(path, os.Getenv("ENGAGE_PROXY_ROOTS")); path == "" {
		return nil, nil
	}
	pem, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("--proxy-roots: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM([]byte(pem)) {
		return nil, fmt.Errorf("--proxy-roots: %s holds no certificate in PEM, as UTF-8 text", path)
	}
	return roots, nil
}
