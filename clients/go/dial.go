// Package pgresidue is a client for a pgresidue service, which tests that a PostgreSQL commit
// never leaves rows in an ON COMMIT DELETE ROWS table.
//
// Failed calls return gRPC status errors. A failed verification is not an error, but a run with
// the verdict VERDICT_FAIL.
package pgresidue

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// Config says how to reach a service.
type Config struct {
	// Address is "unix:PATH", "HOST:PORT", or "tls://HOST:PORT" to insist on TLS. TLS is always
	// used beyond loopback, so a token never crosses a network in the clear.
	Address string
	// Token is what a TCP listener needs.
	Token string
	// TLSCA is a file of PEM certificates to trust instead of the system's. It implies TLS.
	TLSCA string
	// Patience is how long calls and watches wait for the service to come back from each outage;
	// zero means a minute. They wait only once it has answered, so a wrong address fails at once.
	Patience time.Duration
}

// ConfigFromEnv reads PGRESIDUE_SERVER, PGRESIDUE_TOKEN and PGRESIDUE_TLS_CA.
func ConfigFromEnv() Config {
	return Config{
		Address: os.Getenv("PGRESIDUE_SERVER"),
		Token:   os.Getenv("PGRESIDUE_TOKEN"),
		TLSCA:   os.Getenv("PGRESIDUE_TLS_CA"),
	}
}

// New returns a client, which connects at its first call. The caller must Close it.
func New(config Config) (*Client, error) {
	route, err := config.route()
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r < '!' || r > '~' }) {
		return nil, errors.New("the token holds characters that no token has, such as a line end")
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(route.security)}
	if route.isLocal {
		options = append(options, grpc.WithNoProxy())
	}
	if config.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(config.Token)))
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = retryPause, 2*time.Second
	conn, err := grpc.NewClient(route.target, append(options,
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256<<20)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithDisableServiceConfig())...)
	if err != nil {
		return nil, err
	}
	if config.Patience == 0 {
		config.Patience = time.Minute
	}
	return &Client{Conn: conn, Stub: pb.NewVerifierServiceClient(conn), patience: config.Patience}, nil
}

// A route is an address in gRPC's terms.
type route struct {
	target   string
	security credentials.TransportCredentials
	isLocal  bool
}

func (config Config) route() (route, error) {
	if path, ok := strings.CutPrefix(config.Address, "unix:"); ok && path != "" {
		path, err := filepath.Abs(path)
		return route{(&url.URL{Scheme: "unix", Path: path}).String(), insecure.NewCredentials(), true}, err
	}
	address, insists := strings.CutPrefix(config.Address, "tls://")
	host, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/@ ") {
		return route{}, errors.New("the address must be unix:PATH, HOST:PORT or tls://HOST:PORT")
	}
	ip, _ := netip.ParseAddr(host)
	isLocal := host == "localhost" || ip.IsLoopback()
	if isLocal && !insists && config.TLSCA == "" {
		return route{"dns:///" + address, insecure.NewCredentials(), isLocal}, nil
	}
	var roots *x509.CertPool
	if config.TLSCA != "" {
		pem, err := os.ReadFile(config.TLSCA)
		if err != nil {
			return route{}, err
		}
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(pem) {
			return route{}, fmt.Errorf("%s holds no PEM certificate", config.TLSCA)
		}
	}
	return route{"dns:///" + address, credentials.NewTLS(&tls.Config{RootCAs: roots}), isLocal}, nil
}

type bearer string

func (token bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(token)}, nil
}

// RequireTransportSecurity is false for loopback; Config.route secures all else.
func (bearer) RequireTransportSecurity() bool { return false }
