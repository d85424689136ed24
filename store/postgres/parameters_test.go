package postgres

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sched/sched/store/postgres/pgtest"
)

func TestLibpqParametersAreAccepted(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	for _, query := range []string{
		"keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=90000", "keepalives=0",
		"gssencmode=disable", "gssencmode=prefer&gssdelegation=0&gsslib=gssapi&krbsrvname=postgres",
		"hostaddr=127.0.0.1", "hostaddr=", "load_balance_hosts=random", "load_balance_hosts=disable", "replication=false",
		"requiressl=0&sslcompression=1&sslsni=0&sslcertmode=disable&sslnegotiation=postgres&requirepeer=postgres&sslcrl=unused",
		"ssl_min_protocol_version=TLSv1.2&ssl_max_protocol_version=tlsv1.3", "min_protocol_version=3.0&max_protocol_version=latest",
		"client_encoding=auto", "client_encoding=LATIN1", "channel_binding=disable&require_auth=scram-sha-256,md5&connect_timeout=60",
		"options=-c%20work_mem%3D8MB&target_session_attrs=read-write&passfile=absent", "statement_timeout=60000",
	} {
		s, err := Open(t.Context(), url+"&"+query)
		if err != nil {
			t.Errorf("%s: %v", query, err)
			continue
		}
		addJobs(t, s, 1)
		s.Close()
	}
	for query, expected := range map[string]string{
		"": "sched", "&fallback_application_name=f": "f", "&fallback_application_name=f&application_name=a": "a",
	} {
		if name := queryValue[string](t, openStore(t, url+query), `show application_name`); name != expected {
			t.Errorf("application_name with %q is %q, expected %q", query, name, expected)
		}
	}
}

func TestUnsupportedAndInvalidParametersAreNamed(t *testing.T) {
	for _, query := range []string{
		"gssencmode=require", "gssencmode=hunter2", "gssdelegation=1", "replication=database", "sslcrl=hunter2", "sslcrldir=hunter2",
		"requirepeer=hunter2&host=/socket", "scram_client_key=hunter2", "scram_server_key=hunter2", "oauth_issuer=hunter2",
		"oauth_client_id=hunter2", "oauth_client_secret=hunter2", "oauth_scope=hunter2", "keepalives=hunter2",
		"keepalives_idle=1.5", "tcp_user_timeout=99999999999", "hostaddr=name", "hostaddr=127.0.0.1,127.0.0.1",
		"load_balance_hosts=hunter2", "ssl_min_protocol_version=SSLv3", "ssl_max_protocol_version=TLSv1.1", "requiressl=1&sslmode=disable",
	} {
		name, _, _ := strings.Cut(query, "=")
		_, err := parseURL("postgres://u@db/sched?" + query)
		if err == nil || !strings.Contains(err.Error(), "parameter "+name) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v; expected an error with the name and without the value", query, err)
		}
	}
	t.Setenv("PGGSSENCMODE", "require")
	if _, err := parseURL("postgres://u@db/sched"); err == nil || !strings.Contains(err.Error(), "PGGSSENCMODE") {
		t.Errorf("with PGGSSENCMODE=require: %v", err)
	}
}

func TestHostaddrIsDialled(t *testing.T) {
	server := pgtest.SharedServer(t)
	url := server.Database(t)
	_, port, _ := net.SplitHostPort(server.Addr)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	_, closedPort, _ := net.SplitHostPort(listener.Addr().String())
	listener.Close()
	serviceFile := filepath.Join(t.TempDir(), "services")
	requireNoError(t, os.WriteFile(serviceFile, []byte("[db]\nhostaddr=127.0.0.1\nkeepalives_idle=5\nport="+port+"\n"), 0o600))
	t.Setenv("PGSERVICEFILE", serviceFile)
	for _, c := range []struct{ authority, query string }{
		{"db.invalid:" + port, "hostaddr=127.0.0.1"},
		{":" + port, "hostaddr=127.0.0.1"},
		{"", "hostaddr=127.0.0.1,127.0.0.1&port=" + closedPort + "," + port},
		{"a.invalid:" + closedPort + ",127.0.0.1:" + port, "hostaddr=127.0.0.1,&sslmode=prefer"},
		{"", "service=db"},
	} {
		address := strings.Replace(url, server.Addr, c.authority, 1) + "&" + c.query
		// Connect only if every target is the loopback address.
		config, err := parseURL(address)
		requireNoError(t, err)
		for _, target := range listTargets(config.ConnConfig) {
			if target.Host != "127.0.0.1" {
				t.Fatalf("%+v would dial %s", c, target.Host)
			}
		}
		addJobs(t, openStore(t, address), 1)
	}
}

func TestTLSParameters(t *testing.T) {
	keyLog := filepath.Join(t.TempDir(), "keys")
	config := must(parseURL("postgres://u@a,b/sched?hostaddr=127.0.0.1,::1&requiressl=1&ssl_min_protocol_version=TLSv1.3&sslkeylogfile=" + keyLog))
	var described []string
	for _, target := range listTargets(config.ConnConfig) {
		if !hasTLS(target) || target.TLSConfig.MinVersion != tls.VersionTLS13 {
			t.Fatalf("%s does not require TLS 1.3", target.Host)
		}
		described = append(described, target.TLSConfig.ServerName+"@"+target.Host)
		must(target.TLSConfig.KeyLogWriter.Write([]byte("line\n")))
	}
	if got, logged := strings.Join(described, " "), string(must(os.ReadFile(keyLog))); got != "a@127.0.0.1 b@::1" || logged != "line\nline\n" {
		t.Errorf("targets %q, key log %q", got, logged)
	}
}

func TestLoadBalanceHostsKeepsTLSFirst(t *testing.T) {
	config := must(parseURL("postgres://u@a,b,c/sched?load_balance_hosts=random&sslmode=prefer"))
	firstHosts := map[string]bool{}
	for range 200 {
		shuffled := config.ConnConfig.Copy()
		requireNoError(t, config.BeforeConnect(t.Context(), shuffled))
		firstHosts[shuffled.Host] = true
		for i, target := range listTargets(shuffled) {
			if hasTLS(target) != (i%2 == 0) {
				t.Fatalf("target %d has the wrong transport", i)
			}
		}
	}
	if len(firstHosts) != 3 {
		t.Errorf("first hosts: %v, expected all three", firstHosts)
	}
}
