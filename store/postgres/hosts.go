package postgres

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sched/sched/internal/job"
)

// target is one connection attempt: a host and port, with or without TLS.
type target = pgconn.FallbackConfig

func hasTLS(t *target) bool { return t.TLSConfig != nil }

func isSocket(t *target) bool { return strings.HasPrefix(t.Host, "/") }

// listTargets returns config's connection attempts in order.
func listTargets(config *pgx.ConnConfig) []*target {
	return append([]*target{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

func setTargets(config *pgx.ConnConfig, targets []*target) {
	config.Host, config.Port, config.TLSConfig = targets[0].Host, targets[0].Port, targets[0].TLSConfig
	config.Fallbacks = targets[1:]
}

// groupByHost returns the targets of each entry of the host list. With sslmode
// allow or prefer an entry has two, one of them with TLS.
func groupByHost(targets []*target) (hosts [][]*target) {
	for len(targets) > 0 {
		first, size := targets[0], 1
		if len(targets) > 1 && targets[1].Host == first.Host && targets[1].Port == first.Port && hasTLS(targets[1]) != hasTLS(first) {
			size = 2
		}
		hosts, targets = append(hosts, targets[:size]), targets[size:]
	}
	return hosts
}

var (
	// hostParameter also matches a service, whose file may name the host.
	hostParameter     = regexp.MustCompile(`[?&](host|service)=[^&]`)
	hostaddrParameter = regexp.MustCompile(`[?&]hostaddr=([^&]+)`)
	// emptyAuthority matches a URL that has at most ports before its path.
	emptyAuthority = regexp.MustCompile(`^\w+://([^@]*@)?[:,\d]*([/?]|$)`)
)

// addHostFromHostaddr sets host to hostaddr if address has only the latter. pgx would otherwise choose a Unix
// socket, and configure no TLS.
func addHostFromHostaddr(address string) string {
	match := hostaddrParameter.FindStringSubmatch(address)
	hasHost := !emptyAuthority.MatchString(address) || hostParameter.MatchString(address) || os.Getenv("PGHOST") != ""
	if match == nil || hasHost {
		return address
	}
	return appendParameter(address, "host="+match[1])
}

// configureHosts applies hostaddr, requiressl and load_balance_hosts to the host list.
func (p parameters) configureHosts(config *pgx.ConnConfig) error {
	hosts := groupByHost(listTargets(config))
	if err := setHostAddresses(hosts, p["hostaddr"]); err != nil {
		return err
	}
	targets := slices.Concat(hosts...)
	if p["requiressl"] == "1" {
		targets = slices.DeleteFunc(targets, func(t *target) bool { return !hasTLS(t) && !isSocket(t) })
		if len(targets) == 0 {
			return job.Invalidf("the connection parameter requiressl=1 contradicts sslmode=disable")
		}
	}
	setTargets(config, targets)
	if p["load_balance_hosts"] == "random" {
		lookup := config.LookupFunc
		config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
			addresses, err := lookup(ctx, host)
			shuffle(addresses)
			return addresses, err
		}
	}
	return nil
}

// setHostAddresses replaces each host with its entry in hostaddr. The TLS configuration keeps the host name for
// certificate verification.
func setHostAddresses(hosts [][]*target, hostaddr string) error {
	if hostaddr == "" {
		return nil
	}
	addresses := strings.Split(hostaddr, ",")
	if len(addresses) != len(hosts) {
		return job.Invalidf("the connection parameter hostaddr has %d addresses for %d hosts", len(addresses), len(hosts))
	}
	for i, address := range addresses {
		if address == "" {
			continue
		}
		if _, err := netip.ParseAddr(address); err != nil {
			return job.Invalidf("the connection parameter hostaddr must list numeric IP addresses; give a name as the host")
		}
		if isSocket(hosts[i][0]) {
			return job.Invalidf("the connection parameter hostaddr cannot be combined with a socket directory as the host")
		}
		for _, t := range hosts[i] {
			t.Host = address
		}
	}
	return nil
}

// shuffleHosts is the pool's BeforeConnect for load_balance_hosts=random.
func shuffleHosts(_ context.Context, config *pgx.ConnConfig) error {
	hosts := groupByHost(listTargets(config))
	shuffle(hosts)
	setTargets(config, slices.Concat(hosts...))
	return nil
}

func shuffle[T any](list []T) {
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}
