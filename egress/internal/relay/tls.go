package relay

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"
)

// errUnreadable says that the connection has been left as it was, and is to pass unread.
var errUnreadable = errors.New("it is not TLS for HTTP/1")

// patience is for both handshakes. A guest whose CPU is emulated and busy can take over a minute.
const patience = 5 * time.Minute

// endTLS makes a handshake with each end, and replaces the ends with what is inside.
func (r *Relay) endTLS(near, far *end, addr netip.Addr) (name string, err error) {
	setDeadlines := func(t time.Time) {
		_ = errors.Join(near.SetDeadline(t), far.SetDeadline(t)) // the next read meets the same error
	}
	setDeadlines(time.Now().Add(patience))
	defer setDeadlines(time.Time{})
	hello := readHello(near)
	if hello == nil || len(hello.SupportedProtos) > 0 && !slices.Contains(hello.SupportedProtos, "http/1.1") {
		return "", errUnreadable
	}
	var protocols []string
	if len(hello.SupportedProtos) > 0 {
		protocols = []string{"http/1.1"}
	}
	name = cmp.Or(hello.ServerName, addr.String())

	// A target's old protocol or bad certificate is a finding, and no reason to stay away.
	outer := tls.Client(*far, &tls.Config{
		ServerName: hello.ServerName, NextProtos: protocols, MinVersion: tls.VersionTLS10, CipherSuites: hello.CipherSuites,
		Renegotiation: tls.RenegotiateOnceAsClient, InsecureSkipVerify: true,
	})
	if err := outer.Handshake(); err != nil {
		return name, fmt.Errorf("the TLS handshake with the target failed: %w", err)
	}
	// So that a tool which checks certificates still refuses one that it would have.
	leaves, authority := &r.trusted, r.config.Authority
	if !vouched(outer.ConnectionState().PeerCertificates, name, r.config.Roots) {
		leaves, authority = &r.untrusted, nil
	}
	shown, err := leaves.Issue(authority, name)
	if err != nil {
		return name, fmt.Errorf("make a certificate: %w", err)
	}
	inner := tls.Server(*near, &tls.Config{Certificates: []tls.Certificate{*shown}, NextProtos: protocols, SessionTicketsDisabled: true})
	if err := inner.Handshake(); err != nil && authority == nil {
		return name, errors.New("the program broke off the TLS handshake; the target's certificate is not trusted, so neither is the one that it was shown")
	} else if err != nil {
		return name, errors.New("the program broke off the TLS handshake; it must trust the guest's own certificates, in /etc/ssl/certs")
	}
	*near, *far = end{inner, inner}, end{outer, outer}
	return name, nil
}

func vouched(chain []*x509.Certificate, name string, roots *x509.CertPool) bool {
	options := x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}

// readHello returns the guest's ClientHello, or nil if it is malformed. It can then be read again.
func readHello(near *end) (hello *tls.ClientHelloInfo) {
	var read bytes.Buffer
	_ = tls.Server(mute{end{near.Conn, io.TeeReader(near.in, &read)}}, &tls.Config{
		GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = h
			return nil, errUnreadable
		},
	}).Handshake() // it is meant to fail
	near.in = io.MultiReader(&read, near.in)
	return hello
}

// A mute is a connection to which nothing can be written.
type mute struct{ net.Conn }

func (mute) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
