package crontab

import (
	"cmp"
	"regexp"
	"strings"
)

var variablePattern = regexp.MustCompile(`\$(?:[A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)

// expandMailVariables returns MAILTO and MAILFROM, where they contain $NAME or ${NAME},
// expanded as by cronie. The result is nil if neither does.
func (p *parser) expandMailVariables(user string) map[string]string {
	var expanded map[string]string
	for _, name := range []string{mailVariable, senderVariable} {
		if !strings.Contains(p.env[name], "$") {
			continue
		}
		if expanded == nil {
			expanded = map[string]string{}
		}
		size := 0
		expanded[name] = variablePattern.ReplaceAllStringFunc(p.env[name], func(reference string) string {
			variable := strings.Trim(reference, "${}")
			value, assigned := p.env[variable]
			switch {
			case variable == "USER" || variable == "LOGNAME":
				value = cmp.Or(user, p.Owner, OwnUser())
			case !assigned:
				p.warnOnce("%s uses %.60s, which the crontab does not assign; as under cronie, it expands to nothing", name, reference)
			}
			// Like cronie, leave references in place once the result is too long.
			if size += len(value); size > maxAddressLength {
				return reference
			}
			return value
		})
	}
	return expanded
}

// maxAddressLength bounds the text that expansion adds to one variable.
const maxAddressLength = 1024
