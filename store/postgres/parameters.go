package postgres

import (
	"cmp"
	"crypto/tls"
	"math"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/job"
)

// clientParameters are the libpq parameters that pgx.ParseConfig would send to
// the server as settings, each with its environment variable, if it has one.
var clientParameters = map[string]string{
	"hostaddr":                  "PGHOSTADDR",
	"load_balance_hosts":        "PGLOADBALANCEHOSTS",
	"fallback_application_name": "",
	"keepalives":                "",
	"keepalives_idle":           "",
	"keepalives_interval":       "",
	"keepalives_count":          "",
	"tcp_user_timeout":          "",
	"replication":               "",
	"requirepeer":               "PGREQUIREPEER",
	"requiressl":                "PGREQUIRESSL",
	"sslcompression":            "PGSSLCOMPRESSION",
	"sslcrl":                    "PGSSLCRL",
	"sslcrldir":                 "PGSSLCRLDIR",
	"sslkeylogfile":             "",
	"ssl_min_protocol_version":  "PGSSLMINPROTOCOLVERSION",
	"ssl_max_protocol_version":  "PGSSLMAXPROTOCOLVERSION",
	"gssencmode":                "PGGSSENCMODE",
	"gssdelegation":             "PGGSSDELEGATION",
	"gsslib":                    "PGGSSLIB", // libpq ignores it except on Windows
	"scram_client_key":          "",
	"scram_server_key":          "",
	"oauth_issuer":              "",
	"oauth_client_id":           "",
	"oauth_client_secret":       "",
	"oauth_scope":               "",
	"oauth_ca_file":             "",
}

// parameterChoices lists the valid values of the parameters that are enumerations.
var parameterChoices = map[string][]string{
	"load_balance_hosts":       {"disable", "random"},
	"requiressl":               {"0", "1"},
	"sslcompression":           {"0", "1"}, // a request that PostgreSQL 14 and later always decline
	"ssl_min_protocol_version": {"TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"},
	"ssl_max_protocol_version": {"TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"},
	"gssencmode":               {"disable", "prefer", "require"},
	"gssdelegation":            {"0", "1"},
}

var tlsVersions = map[string]uint16{
	"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// parameters holds the values of clientParameters. Errors about them never
// quote a value, which may be part of a password.
type parameters map[string]string

// extractParameters removes clientParameters from config's server settings, and returns their values.
func extractParameters(config *pgx.ConnConfig) parameters {
	values := parameters{}
	for name, variable := range clientParameters {
		value, given := config.RuntimeParams[name]
		if !given && variable != "" {
			value = os.Getenv(variable)
		}
		delete(config.RuntimeParams, name)
		values[name] = value
	}
	return values
}

// apply validates the parameters and configures the connection with them.
func (p parameters) apply(config *pgx.ConnConfig) error {
	for name, choices := range parameterChoices {
		if p[name] != "" && !slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(choice, p[name]) }) {
			return job.Invalidf("the connection parameter %s must be one of: %s", name, strings.Join(choices, ", "))
		}
		p[name] = strings.ToLower(p[name])
	}
	settings := config.RuntimeParams
	settings["application_name"] = cmp.Or(settings["application_name"], p["fallback_application_name"], "sched")
	// Names and records travel as bytea, so the encoding affects only the server's messages.
	if encoding := settings["client_encoding"]; encoding == "" || encoding == "auto" {
		settings["client_encoding"] = "UTF8"
	}
	for _, configure := range []func(*pgx.ConnConfig) error{p.configureHosts, p.rejectUnsupported, p.configureTLS, p.configureDialer} {
		if err := configure(config); err != nil {
			return err
		}
	}
	return nil
}

// rejectUnsupported returns an error for a parameter that requires a feature the driver lacks. Ignoring it would
// make the connection less secure than requested.
func (p parameters) rejectUnsupported(config *pgx.ConnConfig) error {
	targets := listTargets(config)
	usesTLS, usesSocket := slices.ContainsFunc(targets, hasTLS), slices.ContainsFunc(targets, isSocket)
	const oauth, scram, crl = "OAuth authentication", "authentication with SCRAM keys", "certificate revocation lists"
	for _, feature := range []struct {
		name     string
		applies  bool
		required string
	}{
		{"gssencmode", p["gssencmode"] == "require", "GSSAPI encryption"},
		{"gssdelegation", p["gssdelegation"] == "1", "GSSAPI credential delegation"},
		{"replication", !slices.Contains([]string{"0", "false", "off", "no"}, strings.ToLower(p["replication"])), "replication connections"},
		{"requirepeer", usesSocket, "checking the user of the server's process"},
		{"sslcrl", usesTLS, crl},
		{"sslcrldir", usesTLS, crl},
		{"scram_client_key", true, scram},
		{"scram_server_key", true, scram},
		{"oauth_issuer", true, oauth},
		{"oauth_client_id", true, oauth},
		{"oauth_client_secret", true, oauth},
		{"oauth_scope", true, oauth},
		{"oauth_ca_file", true, oauth},
	} {
		if p[feature.name] != "" && feature.applies {
			name := feature.name
			if variable := clientParameters[name]; variable != "" {
				name += " (" + variable + ")"
			}
			return job.Invalidf("the connection parameter %s cannot be honoured: sched does not support %s", name, feature.required)
		}
	}
	return nil
}

func (p parameters) configureTLS(config *pgx.ConnConfig) error {
	minVersion, maxVersion := tlsVersions[p["ssl_min_protocol_version"]], tlsVersions[p["ssl_max_protocol_version"]]
	if maxVersion != 0 && cmp.Or(minVersion, tls.VersionTLS12) > maxVersion {
		return job.Invalidf("the connection parameter ssl_max_protocol_version is below ssl_min_protocol_version (default TLSv1.2)")
	}
	for _, target := range listTargets(config) {
		if !hasTLS(target) {
			continue
		}
		target.TLSConfig.MinVersion, target.TLSConfig.MaxVersion = minVersion, maxVersion
		if path := p["sslkeylogfile"]; path != "" {
			target.TLSConfig.KeyLogWriter = keyLogFile(path)
		}
	}
	return nil
}

// keyLogFile is the path of a file to which TLS secrets are appended.
type keyLogFile string

func (path keyLogFile) Write(line []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(line)
}

func (p parameters) configureDialer(config *pgx.ConnConfig) error {
	numbers := map[string]int{"keepalives": 1}
	for _, name := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"} {
		if p[name] == "" {
			continue
		}
		number, err := strconv.ParseInt(strings.TrimSpace(p[name]), 10, 32)
		if err != nil {
			return job.Invalidf("the connection parameter %s must be an integer up to %d", name, math.MaxInt32)
		}
		numbers[name] = max(int(number), 0)
	}
	dialer := &net.Dialer{KeepAlive: -1, Control: newUserTimeoutControl(numbers["tcp_user_timeout"])}
	dialer.KeepAliveConfig = net.KeepAliveConfig{
		Enable:   numbers["keepalives"] != 0,
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
		Count:    numbers["keepalives_count"],
	}
	config.DialFunc = dialer.DialContext
	return nil
}
