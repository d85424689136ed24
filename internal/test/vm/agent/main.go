//go:build vm

// Agent runs inside the virtual machine and executes the scripts that the tests
// send to its second serial port. The machine has no network.
package main

import (
	"context"
	"errors"
	"log"
	"net/rpc"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/term"

	"github.com/sched/sched/internal/test/vm/protocol"
)

// Agent is the RPC service.
type Agent struct{}

// Run executes request.Script with sh -e. A non-zero exit code is not an error.
func (Agent) Run(request protocol.Request, result *protocol.Result) error {
	// With a pipe, Run would wait for the daemons that the script starts.
	output, err := os.CreateTemp("/run", "agent-")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()

	args := []string{"sh", "-ec", request.Script}
	if request.User != "" {
		args = []string{"runuser", "--login", request.User, "--shell=/bin/sh", "--command", "set -e\n" + request.Script}
	}
	ctx, cancel := context.WithTimeout(context.Background(), request.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Run(); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			return err
		}
		result.ExitCode = exit.ExitCode()
	}
	data, err := os.ReadFile(output.Name())
	result.Output = string(data)
	return err
}

func serve() error {
	port, err := os.OpenFile("/dev/ttyS1", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	if _, err := term.MakeRaw(int(port.Fd())); err != nil {
		return err
	}
	if err := rpc.Register(Agent{}); err != nil {
		return err
	}
	if _, err := port.Write([]byte{protocol.Ready}); err != nil {
		return err
	}
	rpc.ServeConn(port)
	return errors.New("the serial port was closed")
}

func main() { log.Fatal(serve()) }
