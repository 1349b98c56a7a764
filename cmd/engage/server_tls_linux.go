package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
)

// systemdCertificate returns the files that the server's unit passes in, if it
// does. Where the host has none, the unit passes blank ones.
func systemdCertificate() (certificate, key string) {
	dir := os.Getenv("CREDENTIALS_DIRECTORY")
	if dir == "" {
		return "", ""
	}
	certificate, key = filepath.Join(dir, "tls-cert"), filepath.Join(dir, "tls-key")
	for _, path := range []string{certificate, key} {
		if _, err := readKey(path); err == nil {
			return certificate, key
		}
	}
	return "", ""
}

// A renewable is a certificate whose files are read for each handshake, which
// costs little beside the handshake itself.
type renewable struct {
	certificateFile, keyFile string
	log                      *slog.Logger

	mu   sync.Mutex
	pair *tls.Certificate
	// read is what the files held last, whether or not it made a pair.
	read []byte
}

// renewingTLS returns a configuration that follows the files as they change.
func renewingTLS(certificateFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	r := &renewable{certificateFile: certificateFile, keyFile: keyFile, log: log}
	if err := r.load(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: r.current}, nil
}

// load takes up the files, if they have changed.
func (r *renewable) load() error {
	certificate, certificateErr := os.ReadFile(r.certificateFile)
	key, keyErr := os.ReadFile(r.keyFile)
	read := bytes.Join([][]byte{certificate, key}, []byte{0})
	if bytes.Equal(read, r.read) {
		return nil
	}
	r.read = read
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return err
	}
	r.pair = &pair
	r.log.Info("a certificate is loaded", "expires", pair.Leaf.NotAfter)
	return nil
}

// current keeps to the last good pair, since a renewal writes one file after the other.
func (r *renewable) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(); err != nil {
		r.log.Warn("the certificate's files have changed and cannot be used, so the old one stays", "error", err)
	}
	return r.pair, nil
}
