package clitest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func matchJSON(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 2 {
		ts.Fatalf("usage: json PATH REGEXP")
	}
	value, err := lookUpPath([]byte(ts.ReadFile("stdout")), strings.Split(args[0], "."))
	ts.Check(err)
	matched, err := regexp.MatchString(`^(?s:`+args[1]+`)$`, value)
	ts.Check(err)
	if matched == negated {
		ts.Fatalf("%s is %q", args[0], value)
	}
}

// lookUpPath returns a string without its quotes, and any other value as JSON.
func lookUpPath(data json.RawMessage, path []string) (string, error) {
	if len(path) == 0 {
		var text *string
		if json.Unmarshal(data, &text) == nil && text != nil {
			return *text, nil
		}
		return string(data), nil
	}
	step, rest := path[0], path[1:]
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) == nil {
		if object[step] == nil {
			return "", fmt.Errorf("no key %q in %s", step, data)
		}
		return lookUpPath(object[step], rest)
	}
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return "", err
	}
	switch index, err := strconv.Atoi(step); {
	case step == "#":
		return strconv.Itoa(len(items)), nil
	case step == "*":
		return lookUpEach(items, rest)
	case err == nil && index >= 0 && index < len(items):
		return lookUpPath(items[index], rest)
	}
	return "", fmt.Errorf("no item %s among %d", step, len(items))
}

func lookUpEach(items []json.RawMessage, path []string) (joined string, err error) {
	values := make([]string, len(items))
	for i, item := range items {
		if values[i], err = lookUpPath(item, path); err != nil {
			return "", err
		}
	}
	return strings.Join(values, " "), nil
}
