package cmd

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/store/postgres/pgtest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts{Dir: "testdata/script"}.Run(t) }

func TestScriptsOnPostgres(t *testing.T) {
	server := pgtest.SharedServer(t)
	clitest.Scripts{Dir: "testdata/script", Store: func(*testscript.Env) (string, error) { return server.NewDatabase() }}.Run(t)
}
