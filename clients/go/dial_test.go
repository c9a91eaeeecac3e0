package pgresidue

import (
	"strings"
	"testing"
)

func TestATokenLeavesTheMachineOnlyUnderTLS(t *testing.T) {
	for address, want := range map[string]string{
		"unix:/run/socket": "insecure", "127.0.0.1:1": "insecure", "localhost:1": "insecure", "[::1]:1": "insecure",
		"tls://localhost:1": "tls", "192.0.2.1:1": "tls", "127.0.0.1.invalid:1": "tls",
	} {
		route, err := Config{Address: address}.route()
		if err != nil || route.security.Info().SecurityProtocol != want {
			t.Errorf("%s: got %v, %v; want %s", address, route, err, want)
		}
	}
}

func TestAWrongConfigIsNamedAndNotShown(t *testing.T) {
	cases := map[Config]string{
		{Address: "localhost:1", Token: "hush\n"}: "line end",
		{Address: "localhost:1", TLSCA: "go.mod"}: "no PEM certificate",
	}
	for _, address := range []string{"", "unix:", "host", "h:99999", "http://h:1", "::1:1", ":1", "hush@h:1"} {
		cases[Config{Address: address}] = "address must be"
	}
	for config, want := range cases {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}
