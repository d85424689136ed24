//go:build linux

// Robfig is a minimal scheduler built from robfig/cron and os/exec. It reads lines of the form
// "EXPRESSION<tab>COMMAND", prints "ready", and then prints the commands' output. It stores no history.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

func main() {
	direct := flag.Bool("direct", false, "execute each command as a program's path, without a shell")
	flag.Parse()

	c := cron.New(cron.WithSeconds(), cron.WithLocation(time.UTC))
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		expr, command, _ := strings.Cut(lines.Text(), "\t")
		if _, err := c.AddFunc(expr, func() { run(command, *direct) }); err != nil {
			log.Fatal(err)
		}
	}
	c.Start()
	c.Remove(0) // Entry 0 does not exist. The call returns once the first due times are computed.
	fmt.Println("ready")
	select {}
}

func run(command string, direct bool) {
	cmd := exec.Command("/bin/sh", "-c", command)
	if direct {
		cmd = exec.Command(command)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		log.Print(err)
	}
	_, _ = os.Stdout.Write(out)
}
