package account

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// installPrograms puts shell scripts, by name, alone on the PATH, and empties the cache.
func installPrograms(t *testing.T, scripts map[string]string) {
	if runtime.GOOS == "darwin" {
		t.Skip("macOS has no getent")
	}
	directory := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(directory, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", directory)
	original := nameService
	nameService = newCache(queryNameService)
	t.Cleanup(func() { nameService = original })
}

const directoryServer = `case "$1 $2" in
"passwd Ann Lee" | "passwd 70001") echo 'ann lee:*:70001:70002:Lee, Ann:/net/ann:/bin/bash' ;;
"passwd malformed") echo 'malformed:*:x:1::/:/bin/sh' ;;
"passwd unreachable") exit 3 ;;
"initgroups ann lee") echo 'ann lee               70010 70002 70011' ;;
"initgroups root") echo 'root 70020' ;;
*) exit 2 ;;
esac`

func TestLookupFindsDirectoryUser(t *testing.T) {
	expected := &Account{Name: "ann lee", Home: "/net/ann", UID: 70001, GID: 70002, Groups: []uint32{70002, 70010, 70011}}
	for name, scripts := range map[string]map[string]string{
		"glibc": {"getent": directoryServer},
		"musl":  {"getent": `[ "$1" != initgroups ] || exit 1; ` + directoryServer, "id": "echo 70002 70010 70011"},
	} {
		t.Run(name, func(t *testing.T) {
			installPrograms(t, scripts)
			if account, err := Lookup("Ann Lee"); !reflect.DeepEqual(account, expected) {
				t.Errorf("got %+v and %v, expected %+v", account, err, expected)
			}
		})
	}
}

func TestLookupAddsDirectoryGroupsToLocalUser(t *testing.T) {
	installPrograms(t, map[string]string{"getent": directoryServer})
	if root, err := Lookup("root"); err != nil || root.UID != 0 || root.Groups[0] != 0 || !slices.Contains(root.Groups, 70020) {
		t.Errorf("got %+v and %v, expected the groups 0 and 70020", root, err)
	}
}

func TestLookupOfLocalUserToleratesFailingNameService(t *testing.T) {
	installPrograms(t, map[string]string{"getent": "exit 1", "id": "exit 1"})
	if root, err := Lookup("root"); err != nil || root.UID != 0 || root.Home == "" {
		t.Errorf("got %+v and %v", root, err)
	}
}

func TestLookupReportsCause(t *testing.T) {
	installPrograms(t, map[string]string{"getent": directoryServer})
	for name, expected := range map[string]string{
		"missing": `there is no user "missing"`, "70001": `there is no user "70001"`, "--help": `there is no user "--help"`,
		"malformed": `"x" is not an id`, "unreachable": "getent passwd: exit status 3",
	} {
		if _, err := Lookup(name); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", name, err, expected)
		}
	}
}

func TestLimitGroupsKeepsPrimaryGroupOnMacOS(t *testing.T) {
	var groups []uint32
	for gid := range uint32(40) {
		groups = append(groups, 100+gid)
	}
	expected := append([]uint32{139}, groups[:15]...)
	if limited := limitGroups(139, groups, getGroupLimit("darwin")); !slices.Equal(limited, expected) {
		t.Errorf("got %v, expected %v", limited, expected)
	}
}

func TestCacheKeepsSlowQueryOffCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queryCount atomic.Uint32
		var isDeleted atomic.Bool
		c := newCache(func(name string) (*Account, error) {
			time.Sleep(time.Second)
			if isDeleted.Load() {
				return nil, UnknownUserError(name)
			}
			return &Account{UID: queryCount.Add(1)}, nil
		})
		expectGet := func(expectedUID uint32, expectedDelay time.Duration) {
			started := time.Now()
			account, err := c.get("ann")
			if delay := time.Since(started); err != nil || account.UID != expectedUID || delay != expectedDelay {
				t.Errorf("got %+v and %v after %s, expected uid %d after %s", account, err, delay, expectedUID, expectedDelay)
			}
		}
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() { expectGet(1, time.Second) })
		}
		callers.Wait()
		time.Sleep(time.Minute)
		expectGet(1, 0)
		time.Sleep(2 * time.Second)
		expectGet(2, 0)
		time.Sleep(maxAge)
		expectGet(3, time.Second)

		isDeleted.Store(true)
		time.Sleep(time.Minute)
		expectGet(3, 0)
		time.Sleep(2 * time.Second)
		if _, err := c.get("ann"); !errors.Is(err, UnknownUserError("ann")) {
			t.Errorf("a deleted user gives %v", err)
		}
	})
}
