// Package account finds users and their groups. A binary built without cgo
// reads only /etc/passwd and /etc/group, so LDAP, SSSD and the other sources of
// the name service switch are asked through getent.
package account

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Account is a user of this machine.
type Account struct {
	Name, Home string
	UID, GID   uint32
	// Groups holds GID, then the supplementary groups, up to the number that setgroups accepts.
	Groups []uint32
}

// UnknownUserError is the name of a user that does not exist.
type UnknownUserError string

func (e UnknownUserError) Error() string {
	return fmt.Sprintf("there is no user %q on this machine", string(e))
}

var nameService = newCache(queryNameService)

// Lookup finds the named user and its groups. The local files are read at each
// call; the answer of the other sources may be up to maxAge old.
func Lookup(name string) (*Account, error) {
	account, err := readLocalAccount(name)
	_, isUnknown := errors.AsType[UnknownUserError](err)
	if err != nil && !isUnknown {
		return nil, err
	}
	remote, err := nameService.get(name)
	if isUnknown {
		if err != nil {
			return nil, err
		}
		if remote.Name == "" { // The entry is that of a local user that has been deleted since.
			return nil, UnknownUserError(name)
		}
		account = &Account{Name: remote.Name, Home: remote.Home, UID: remote.UID, GID: remote.GID}
	}
	// While the name service fails, a local user runs with the local groups.
	if err == nil && remote.UID == account.UID {
		account.Groups = append(account.Groups, remote.Groups...)
	}
	account.Groups = limitGroups(account.GID, account.Groups, getGroupLimit(runtime.GOOS))
	return account, nil
}

// LookupSelf returns the name and home directory of the effective user. If it
// has no entry, as in some containers, name is the uid and home is empty.
func LookupSelf() (name, home string) {
	uid := strconv.Itoa(os.Geteuid())
	if entry, err := user.LookupId(uid); err == nil {
		return entry.Username, entry.HomeDir
	}
	if entry, err := queryPasswd(uid); err == nil {
		return entry.Name, entry.Home
	}
	return uid, ""
}

func readLocalAccount(name string) (*Account, error) {
	entry, err := user.Lookup(name)
	if _, isUnknown := errors.AsType[user.UnknownUserError](err); isUnknown || errors.Is(err, os.ErrNotExist) {
		return nil, UnknownUserError(name)
	} else if err != nil {
		return nil, fmt.Errorf("look up user %q: %w", name, err)
	}
	groups, err := entry.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("look up the groups of user %q: %w", name, err)
	}
	ids, err := parseIDs(append([]string{entry.Uid, entry.Gid}, groups...))
	if err != nil {
		return nil, fmt.Errorf("user %q has an invalid user or group id: %w", name, err)
	}
	return &Account{Name: entry.Username, Home: entry.HomeDir, UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

// queryNameService returns what the local files do not have, so that a cached answer
// cannot undo a removal from them. For a local user that is only UID and further Groups.
func queryNameService(name string) (*Account, error) {
	if local, err := readLocalAccount(name); err == nil {
		groups, err := queryGroups(name)
		isLocal := func(gid uint32) bool { return slices.Contains(local.Groups, gid) }
		return &Account{UID: local.UID, Groups: slices.DeleteFunc(groups, isLocal)}, err
	}
	// getent would take a number for a uid, and a leading "-" for an option.
	if strings.Trim(name, "0123456789") == "" || strings.HasPrefix(name, "-") {
		return nil, UnknownUserError(name)
	}
	account, err := queryPasswd(name)
	if err == nil {
		account.Groups, err = queryGroups(account.Name)
	}
	return account, err
}

func parseIDs(fields []string) ([]uint32, error) {
	ids := make([]uint32, len(fields))
	for i, field := range fields {
		id, err := strconv.ParseInt(field, 10, 64) // The user nobody is -2 on macOS.
		if err != nil || id == -1 || id < -1<<31 || id >= 1<<32-1 {
			return nil, fmt.Errorf("%q is not an id", field)
		}
		ids[i] = uint32(id)
	}
	return ids, nil
}

// getGroupLimit returns the largest number of groups for which setgroups succeeds.
func getGroupLimit(system string) int {
	switch system {
	case "darwin":
		return 16
	case "freebsd":
		return 1023
	}
	return 65536
}

// limitGroups returns primary and then groups, without duplicates, and at most limit of them.
func limitGroups(primary uint32, groups []uint32, limit int) []uint32 {
	limited, seen := []uint32{primary}, map[uint32]bool{primary: true}
	for _, gid := range groups {
		if !seen[gid] && len(limited) < limit {
			seen[gid] = true
			limited = append(limited, gid)
		}
	}
	return limited
}
