package redisrig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

func (r *Rig) certPath(name string) string { return filepath.Join(r.dir, name+".crt") }
func (r *Rig) keyPath(name string) string  { return filepath.Join(r.dir, name+".key") }

// issueCertificates makes a CA and has it sign for the servers and a client.
func (r *Rig) issueCertificates() error {
	ca, err := r.issue("ca", nil, &x509.Certificate{
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	if err != nil {
		return err
	}
	_, err = r.issue("server", &ca, &x509.Certificate{
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		// Servers are one another's clients too.
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return err
	}
	client, err := r.issue("client", &ca, &x509.Certificate{
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return err
	}
	r.CAFile, r.CertFile, r.KeyFile = r.certPath("ca"), r.certPath("client"), r.keyPath("client")
	r.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{client}}
	r.TLSConfig.RootCAs.AddCert(ca.Leaf)
	return nil
}

// issue writes a new certificate and its key. With no issuer it signs itself.
func (r *Rig) issue(name string, issuer *tls.Certificate, template *x509.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.Subject = pkix.Name{CommonName: "redisrig " + name}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(0, 0, 7)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	err = errors.Join(os.WriteFile(r.certPath(name), certPEM, 0o600), os.WriteFile(r.keyPath(name), keyPEM, 0o600))
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certPEM, keyPEM)
}

// tlsDirectives make a server speak only TLS, on p.
func (r *Rig) tlsDirectives(p port) []string {
	return []string{
		"port 0",
		"tls-port " + p.String(),
		fmt.Sprintf("tls-ca-cert-file %q", r.CAFile),
		fmt.Sprintf("tls-cert-file %q", r.certPath("server")),
		fmt.Sprintf("tls-key-file %q", r.keyPath("server")),
		"tls-auth-clients yes",
		"tls-replication yes",
		"tls-cluster yes",
	}
}
