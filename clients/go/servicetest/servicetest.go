// Package servicetest runs a real `pgresidue serve` for tests: on loopback, behind TLS and a
// token. The program is $PGRESIDUE_BINARY, or else pgresidue on PATH.
package servicetest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
)

// Service is one service and its store. It is not safe for concurrent use.
type Service struct {
	// Config reaches it with the role admin.
	Config pgresidue.Config

	folder  string
	options []string
	process *os.Process
	exited  chan struct{}
}

// New starts a service, with any more options for `serve`, that stops when the test ends. It
// returns a client of it too.
func New(t testing.TB, options ...string) (*Service, *pgresidue.Client) {
	t.Helper()
	service, err := StartIn(t.TempDir(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { service.Stop(syscall.SIGTERM) })
	client, err := pgresidue.New(service.Config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return service, client
}

// StartIn starts a service that keeps its files in folder. The caller must Stop it.
func StartIn(folder string, options ...string) (*Service, error) {
	s := &Service{folder: folder, options: options}
	if err := writeCertificate(folder); err != nil {
		return nil, err
	}
	create := s.command("tokens", "create", "test", "--role=admin")
	create.Stderr = os.Stderr
	token, err := create.Output()
	if err != nil {
		return nil, fmt.Errorf("pgresidue tokens create: %w", err)
	}
	s.Config = pgresidue.Config{
		Address: "127.0.0.1:0",
		Token:   strings.TrimSpace(string(token)),
		TLSCA:   filepath.Join(folder, "cert.pem"),
	}
	return s, s.Start()
}

var listening = regexp.MustCompile(`"listening","address":"([^"]+)"`)

// Start starts a stopped service again, at the same address and with the same store.
func (s *Service) Start() error {
	log, err := os.Create(filepath.Join(s.folder, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	serve := s.command(append([]string{"serve", "--listen=" + s.Config.Address, "--drain=0",
		"--tls-cert=cert.pem", "--tls-key=key.pem"}, s.options...)...)
	serve.Stderr = log
	if err := serve.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = serve.Process, exited
	go func() {
		_ = serve.Wait()
		close(exited)
	}()
	for {
		select {
		case <-exited:
			text, _ := os.ReadFile(log.Name())
			return fmt.Errorf("pgresidue serve: %s: %s", serve.ProcessState, text)
		case <-time.After(20 * time.Millisecond):
			text, _ := os.ReadFile(log.Name())
			if match := listening.FindSubmatch(text); match != nil {
				s.Config.Address = string(match[1])
				return nil
			}
		}
	}
}

// Stop sends the service a signal, if it is running, and waits for it to exit.
func (s *Service) Stop(signal os.Signal) {
	_ = s.process.Signal(signal)
	<-s.exited
}

func (s *Service) command(arguments ...string) *exec.Cmd {
	command := exec.Command(cmp.Or(os.Getenv("PGRESIDUE_BINARY"), "pgresidue"), append(arguments, "--state-dir=state")...)
	command.Dir = s.folder
	command.Env = append(os.Environ(), "PGRESIDUE_SERVER=")
	return command
}

func writeCertificate(folder string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().AddDate(0, 0, 7)}
	template.Subject.CommonName = "test"
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, privateErr := x509.MarshalPKCS8PrivateKey(key)
	write := func(name, kind string, der []byte) error {
		return os.WriteFile(filepath.Join(folder, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
	}
	return errors.Join(certificateErr, privateErr,
		write("cert.pem", "CERTIFICATE", certificate), write("key.pem", "PRIVATE KEY", private))
}
