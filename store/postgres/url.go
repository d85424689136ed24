package postgres

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sched/sched/internal/job"
)

const urlSyntax = "postgres://USER:PASSWORD@HOST:5432/DATABASE"

// publicParameters never hold a secret. Any other parameter may be a misspelt password, or the part of one after an &.
var publicParameters = []string{
	"host", "hostaddr", "port", "dbname", "user", "service", "connect_timeout", "target_session_attrs",
	"sslmode", "sslrootcert", "sslcert", "sslkey", "pool_max_conns",
}

// IsURL reports whether text has the scheme of a PostgreSQL URL.
func IsURL(text string) bool {
	return strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://")
}

// Redact returns address without its passwords, for display. If address is ambiguous, it returns only the scheme.
func Redact(address string) string {
	redacted, err := stripPasswords(address)
	if err != nil {
		return "postgres://"
	}
	return redacted
}

// WithPassword adds PGPASSWORD to address if the connection would use it, for a process that will not have that
// variable.
func WithPassword(address string) string {
	password := os.Getenv("PGPASSWORD")
	if config, err := parseURL(address); err != nil || password == "" || config.ConnConfig.Password != password {
		return address
	}
	return appendParameter(address, "password="+escapeValue(password))
}

// escapeValue percent-encodes the value of a parameter. libpq reads + as itself.
func escapeValue(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// appendParameter adds NAME=VALUE to the URL's query, where it overrides an earlier value.
func appendParameter(address, parameter string) string {
	base, query, _ := strings.Cut(address, "?")
	return base + "?" + strings.TrimPrefix(strings.TrimSuffix(query, "&")+"&"+parameter, "&")
}

func stripPasswords(address string) (string, error) {
	if !IsURL(address) {
		return "", job.Invalidf("the store is not a PostgreSQL URL; write %s", urlSyntax)
	}
	scheme, rest, _ := strings.Cut(address, "://")
	redacted := scheme + "://"
	if login, after, found := strings.Cut(rest, "@"); found {
		user, _, _ := strings.Cut(login, ":")
		// With an unescaped @, / or ?, part of a password would be parsed as a host or a database.
		if strings.ContainsAny(login, "/?") || strings.Contains(after, "@") {
			return "", job.Invalidf("the store's URL is ambiguous; in a user name, password or parameter write @ as %%40, / as %%2F and ? as %%3F")
		}
		if strings.Contains(strings.ToUpper(user), "%3A") {
			return "", job.Invalidf("the store's URL has an escaped colon in its user name; write %s", urlSyntax)
		}
		redacted, rest = redacted+user+"@", after
	}
	location, query, _ := strings.Cut(rest, "?")
	parameters := strings.Split(query, "&")
	if strings.Contains(location, "=") || slices.ContainsFunc(parameters, func(p string) bool { return strings.Count(p, "=") > 1 }) {
		return "", job.Invalidf("the store's URL has a stray =; write parameters as ?NAME=VALUE&NAME=VALUE, and = in a value as %%3D")
	}
	// An invalid port may be a password whose @HOST is missing.
	if hosts, _, _ := strings.Cut(location, "/"); !regexp.MustCompile(`^((\[[^\]]*\]|[^:,]*)(:\d{0,5})?(,|$))*$`).MatchString(hosts) {
		return "", job.Invalidf("the store's URL has a bad port; write %s", urlSyntax)
	}
	parameters = slices.DeleteFunc(parameters, func(parameter string) bool {
		key, _, hasValue := strings.Cut(parameter, "=")
		return !hasValue || !slices.Contains(publicParameters, key)
	})
	return strings.TrimSuffix(redacted+location+"?"+strings.Join(parameters, "&"), "?"), nil
}

// parseURL reads a URL with any of libpq's parameters. Its errors never quote a password.
func parseURL(address string) (*pgxpool.Config, error) {
	config, err := parseWithDriver(addHostFromHostaddr(address))
	if err != nil {
		return nil, err
	}
	values := extractParameters(config.ConnConfig)
	if hostaddr := values["hostaddr"]; hostaddr != "" && strings.HasPrefix(config.ConnConfig.Host, "/") {
		// hostaddr, here from a service file or PGHOSTADDR, overrides a socket directory.
		if config, err = parseWithDriver(appendParameter(address, "host="+escapeValue(hostaddr))); err != nil {
			return nil, err
		}
		values = extractParameters(config.ConnConfig)
	}
	if err := values.apply(config.ConnConfig); err != nil {
		return nil, err
	}
	if values["load_balance_hosts"] == "random" {
		config.BeforeConnect = shuffleHosts
	}
	return config, nil
}

// parseWithDriver is pgxpool.ParseConfig without its errors, which may quote a password.
func parseWithDriver(address string) (*pgxpool.Config, error) {
	redacted, err := stripPasswords(address)
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(address)
	if err == nil {
		return config, nil
	}
	if _, err := pgxpool.ParseConfig(redacted); err != nil {
		return nil, job.Invalidf("the store's URL is invalid: %v; write %s", err, urlSyntax)
	}
	return nil, job.Invalidf("the store's URL has a password or parameter that cannot be parsed; write %% as %%25, & as %%26 and a space as %%20")
}
