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
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if err := addCertificates(roots, path); err != nil {
		return nil, fmt.Errorf("--proxy-roots: %w", err)
	}
	return roots, nil
}
