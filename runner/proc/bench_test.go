package proc

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const burstSize = 1000

// benchProgram returns the program to start. A static binary best isolates the start overhead.
func benchProgram() string {
	if program := os.Getenv("BENCH_PROGRAM"); program != "" {
		return program
	}
	return must(exec.LookPath("true"))
}

// benchBursts reports the time until the last process of a burst has started.
func benchBursts(b *testing.B, burst func(started, ended *sync.WaitGroup)) {
	var total time.Duration
	before := cpuTime()
	for b.Loop() {
		var started, ended sync.WaitGroup
		started.Add(burstSize)
		ended.Add(burstSize)
		begin := time.Now()
		burst(&started, &ended)
		started.Wait()
		total += time.Since(begin)
		ended.Wait()
	}
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "ms/last-start")
	b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
}

// cpuTime returns the CPU time of this process and its children.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func BenchmarkBurst(b *testing.B) {
	program, env := benchProgram(), []string{testPath}
	for _, perCore := range []int{1, 2, 4} {
		b.Run("supervisor/"+strconv.Itoa(perCore)+"-per-core", func(b *testing.B) {
			m := newTestManager(b, b.TempDir(), newPoller)
			command := func(i int64) Command {
				return Command{Line: program, Env: env, Dir: "/", Worker: strconv.FormatInt(i, 10)}
			}
			for i := range int64(burstSize) {
				m.Prepare(command(i))
			}
			benchBursts(b, func(started, ended *sync.WaitGroup) {
				var next atomic.Int64
				for range perCore * runtime.GOMAXPROCS(0) {
					go func() {
						for i := next.Add(1); i <= burstSize; i = next.Add(1) {
							must(m.Start(command(i-1), func(Exit) { ended.Done() }))
							started.Done()
						}
					}()
				}
			})
		})
	}
	for name, args := range map[string][]string{"direct": {program}, "shell": {defaultShell, "-c", program}} {
		b.Run("os-exec/"+name, func(b *testing.B) {
			benchBursts(b, func(started, ended *sync.WaitGroup) {
				for range burstSize {
					go func() {
						defer ended.Done()
						var out bytes.Buffer
						cmd := exec.Command(args[0], args[1:]...)
						cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = env, "/", &out, &out
						err := cmd.Start()
						started.Done()
						if err != nil || cmd.Wait() != nil {
							b.Error("the command failed")
						}
					}()
				}
			})
		})
	}
}

func BenchmarkOneRun(b *testing.B) {
	program, env := benchProgram(), []string{testPath}
	b.Run("supervisor", func(b *testing.B) {
		m, r := newTestManager(b, b.TempDir(), newPoller), newTestRun()
		b.ReportAllocs()
		for b.Loop() {
			must(m.Start(Command{Line: program, Env: env, Dir: "/"}, r.done))
			<-r.exit
		}
	})
	b.Run("os-exec", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			cmd := exec.Command(program)
			cmd.Env, cmd.Dir = env, "/"
			must(cmd.CombinedOutput())
		}
	})
}

func BenchmarkOutputThroughput(b *testing.B) {
	const size = 1 << 30
	m, r := newTestManager(b, b.TempDir(), newPoller), newTestRun()
	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		must(m.Start(Command{Args: []string{"head", "-c", strconv.Itoa(size), "/dev/zero"}, Output: new(byteCounter)}, r.done))
		<-r.exit
	}
}
