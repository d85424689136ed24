package home

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
	"github.com/sched/sched/store/postgres"
)

// LocalStore is the Target.Store that selects the local database even if a URL is saved.
const LocalStore = "local"

// storeFile contains the URL of the shared store that the last runner used.
func (d Dir) storeFile() string { return d.File("store") }

// savedStoreURL returns the URL in storeFile, or "".
func (d Dir) savedStoreURL() (string, error) {
	text, err := os.ReadFile(d.storeFile())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

// url returns the URL of the store, or "" for the local database.
func (t Target) url() (string, error) {
	switch named := strings.TrimSpace(t.Store); named {
	case "":
		return t.Home.savedStoreURL()
	case LocalStore:
		return "", nil
	default:
		return named, nil
	}
}

// StoreName returns the database path, or the URL with secrets redacted.
func (t Target) StoreName() string {
	if url, _ := t.url(); url != "" { // Open reports the error.
		return postgres.Redact(url)
	}
	return t.Home.Database()
}

// Open opens the store. It returns store.ErrLocked if the local database stays locked for lockTimeout.
func (t Target) Open(ctx context.Context, lockTimeout time.Duration) (opened store.Store, err error) {
	url, err := t.url()
	switch {
	case err != nil:
		err = fmt.Errorf("cannot read the saved store URL: %w", err)
	case url == "":
		opened, err = bolt.Open(t.Home.Database(), bolt.Options{LockTimeout: lockTimeout})
	default:
		if opened, err = postgres.Open(ctx, url); err != nil && t.Store == "" {
			err = fmt.Errorf("%w (this store URL is saved in %s; select another with --store, or --store %s)", err, t.Home.storeFile(), LocalStore)
		}
	}
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// SaveStoreURL verifies the connection and saves the store URL in the home directory, where the next runner reads it.
func (t Target) SaveStoreURL() error {
	url, err := t.url()
	if url != "" && t.Store != "" {
		url = postgres.WithPassword(url) // A service does not inherit this shell's variables.
	}
	if old, _ := t.Home.savedStoreURL(); err != nil || url == old {
		return err
	}
	if url == "" {
		return os.Remove(t.Home.storeFile())
	}
	opened, err := t.Open(context.Background(), 0)
	if err != nil {
		return err
	}
	if err := opened.Close(); err != nil {
		return err
	}
	return replaceFile(t.Home.storeFile(), url)
}

// replaceFile atomically writes line to a file with mode 0600, so that a power loss cannot truncate it.
func replaceFile(path, line string) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.WriteString(line + "\n")
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

// Shared reports whether the store is one that other machines may use.
func (t Target) Shared() bool { return t.StoreName() != t.Home.Database() }

// Output returns the directory of the output files. Each store has its own, since run IDs are unique only per store.
func (t Target) Output() string {
	if !t.Shared() {
		return t.Home.File("output")
	}
	sum := sha256.Sum256([]byte(t.StoreName()))
	return t.Home.File(fmt.Sprintf("output-%x", sum[:4]))
}

// PendingFile returns the path of the file with results that a runner could not commit to the store.
func (t Target) PendingFile() string { return t.Output() + ".pending" }
