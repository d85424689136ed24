//go:build vm

package vm

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// goreleaserModule is compiled if there is no goreleaser on the PATH.
const goreleaserModule = "github.com/goreleaser/goreleaser/v2@v2.20.7"

const repositoryRoot = "../../.."

var (
	previousRelease = flag.String("previous-release", "903ada8", "the `commit` that TestUpgrade installs first")
	packageFlag     = flag.String("deb", "", "test this `file` instead of building the package")
)

// cacheDirectory keeps the image and the previous release's package between runs.
// buildDirectory is deleted after each run.
var cacheDirectory, buildDirectory string

func TestMain(m *testing.M) {
	flag.Parse()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		log.Fatal("the virtual machine tests need Debian on amd64")
	}
	for _, program := range []string{"qemu-system-x86_64", "debootstrap", "debugfs"} {
		if _, err := exec.LookPath(program); err != nil {
			log.Fatalf("%v; run as root, after: apt-get install qemu-system-x86 debootstrap e2fsprogs", err)
		}
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		log.Fatal(err)
	}
	cacheDirectory = filepath.Join(userCache, "sched-vm")
	if err := os.MkdirAll(cacheDirectory, 0o755); err != nil {
		log.Fatal(err)
	}
	if buildDirectory, err = os.MkdirTemp("", "sched-vm-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(buildDirectory)
	m.Run()
}

// lockCache waits until no other test on this machine has a guest or is filling the cache.
func lockCache(t *testing.T) {
	file, err := os.Create(filepath.Join(cacheDirectory, "lock"))
	requireNoError(t, err)
	t.Cleanup(func() { file.Close() })
	requireNoError(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runOnHost(directory string, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = directory
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

// buildImage returns the directory of vmlinuz and root.img. A change to the script builds them again.
func buildImage() (string, error) {
	script, err := os.ReadFile("build-image.sh")
	if err != nil {
		return "", err
	}
	checksum := sha256.Sum256(script)
	directory := filepath.Join(cacheDirectory, fmt.Sprintf("image-%x", checksum[:4]))
	if _, err := os.Stat(directory); err == nil {
		return directory, nil
	}
	return directory, runOnHost(".", "bash", "build-image.sh", directory)
}

var buildAgent = sync.OnceValues(func() (string, error) {
	path := filepath.Join(buildDirectory, "vm-agent")
	return path, runOnHost(".", "go", "build", "-tags=vm", "-trimpath", "-ldflags=-s -w", "-o", path, "./agent")
})

var buildCurrentPackage = sync.OnceValues(func() (string, error) {
	if *packageFlag != "" {
		return filepath.Abs(*packageFlag)
	}
	return buildPackage(repositoryRoot, filepath.Join(buildDirectory, "current"))
})

func buildPreviousPackage() (string, error) {
	cached := filepath.Join(cacheDirectory, *previousRelease+".deb")
	if _, err := os.Stat(cached); err == nil {
		return cached, nil
	}
	checkout := filepath.Join(buildDirectory, "checkout")
	if err := runOnHost(repositoryRoot, "git", "clone", "--quiet", "--no-checkout", ".", checkout); err != nil {
		return "", err
	}
	if err := runOnHost(checkout, "git", "checkout", "--quiet", *previousRelease); err != nil {
		return "", err
	}
	built, err := buildPackage(checkout, filepath.Join(buildDirectory, "previous"))
	if err != nil {
		return "", err
	}
	return cached, runOnHost(".", "mv", built, cached)
}

// buildPackage runs the checkout's own goreleaser.yaml, for the guest's platform and the deb only.
func buildPackage(checkout, outputDirectory string) (string, error) {
	config, err := os.ReadFile(filepath.Join(checkout, "goreleaser.yaml"))
	if err != nil {
		return "", err
	}
	for pattern, replacement := range map[string]string{
		`goos: \[.*\]`:       "goos: [linux]",
		`goarch: \[.*\]`:     "goarch: [amd64]",
		`formats: \[deb.*\]`: "formats: [deb]",
	} {
		config = regexp.MustCompile(pattern).ReplaceAll(config, []byte(replacement))
	}
	configPath := outputDirectory + ".yaml"
	if err := os.WriteFile(configPath, fmt.Appendf(config, "\ndist: %q\n", outputDirectory), 0o600); err != nil {
		return "", err
	}
	args := []string{"goreleaser"}
	if _, err := exec.LookPath("goreleaser"); err != nil {
		args = []string{"go", "run", goreleaserModule}
	}
	if err := runOnHost(checkout, append(args, "release", "--snapshot", "--skip=archive", "--config", configPath)...); err != nil {
		return "", err
	}
	packages, err := filepath.Glob(filepath.Join(outputDirectory, "*.deb"))
	if err != nil || len(packages) != 1 {
		return "", fmt.Errorf("expected one deb in %s, found %q", outputDirectory, packages)
	}
	return packages[0], nil
}
