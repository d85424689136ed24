package crontab

import (
	"cmp"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sched/sched/internal/account"
	"github.com/sched/sched/internal/job"
)

// OwnUser returns the name of the effective user, or the uid if it has no name.
var OwnUser = sync.OnceValue(func() string {
	name, _ := account.LookupSelf()
	return name
})

func isUserName(word string) bool {
	return word != "" && word[0] != '-' && word[0] != '.' &&
		!strings.ContainsFunc(strings.TrimSuffix(word, "$"), func(r rune) bool { return !job.IsNameRune(r) && r != '@' })
}

// confidence is the likelihood that the first word of a command is a user name.
type confidence int

const (
	notUser confidence = iota
	// maybeUser is consistent with a user column, but does not indicate one.
	maybeUser
	// likelyUser counts only if every line is at least maybeUser: "backup" is both an account on Debian and a
	// common script name.
	likelyUser
	certainUser
)

// firstWord records whether the first word of a command is a program or an account on this machine.
type firstWord struct {
	text             string
	program, account bool
}

// checkFirstWords warns of missing programs, and rejects a table that has a user column if System is not set.
func (p *parser) checkFirstWords() {
	type place struct{ word, path string }
	known := map[place]firstWord{}
	var mostLikelyEntry *Entry
	maxConfidence, minConfidence := notUser, certainUser
	for _, e := range p.Entries {
		text, rest := cutWord(e.Command)
		if !isUserName(text) || containsWord(shellWords, text) {
			minConfidence = notUser
			continue
		}
		at := place{text, cmp.Or(e.Env[pathVariable], job.DefaultPath)}
		word, seen := known[at]
		if !seen {
			word = firstWord{text: text, program: isOnPath(text, at.path), account: isAccount(text)}
			known[at] = word
			if !word.program {
				p.warn(e.Line, "there is no program %.60q on the job's PATH", text)
			}
		}
		found := word.rateAsUser(rest)
		minConfidence = min(minConfidence, found)
		if found > maxConfidence {
			maxConfidence, mostLikelyEntry = found, e
		}
	}
	if !p.System && (maxConfidence == certainUser || maxConfidence == likelyUser && minConfidence > notUser) {
		word, _ := cutWord(mostLikelyEntry.Command)
		p.problems.Add(mostLikelyEntry.Line, job.Invalidf("%.60q looks like a user: the file has a user column, as /etc/crontab does; "+
			"read it with: sched import --system (if it is a program, write its absolute path)", word))
	}
}

// rateAsUser returns the confidence that w is a user name, given rest, the remainder of the command.
func (w firstWord) rateAsUser(rest string) confidence {
	next, _ := cutWord(rest)
	switch {
	case next == "" || strings.ContainsAny(next[:1], "-<>|&;") || w.program && !w.account || isWrapper(w.text) && !w.account:
		return notUser
	case !w.program && containsWord("root nobody www-data", w.text), containsWord("cd [ [[ if command", next), strings.HasPrefix(rest, "test -"):
		return certainUser
	case !w.program && w.account, looksLikeProgram(next):
		return likelyUser
	}
	return maybeUser
}

// looksLikeProgram reports whether word is probably a program rather than an argument, even if it is not installed
// here. Words such as "sync" and "exec" are omitted because they are common subcommands.
func looksLikeProgram(word string) bool {
	if !path.IsAbs(word) {
		return containsWord(interpreters+" flock nice ionice timeout curl wget run-parts", withoutVersion(word))
	}
	_, err := exec.LookPath(word)
	return err == nil || containsWord("bin sbin", path.Base(path.Dir(word))) || containsWord(scriptExtensions, path.Ext(word))
}

func isAccount(name string) bool {
	_, err := user.Lookup(name)
	return err == nil
}

func isOnPath(program, searchPath string) bool {
	return slices.ContainsFunc(filepath.SplitList(searchPath), func(directory string) bool {
		_, err := exec.LookPath(directory + "/" + program)
		return err == nil
	})
}
