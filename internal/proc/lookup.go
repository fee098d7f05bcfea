package proc

import (
	"slices"
	"strings"
)

// Lookup is os.LookupEnv for a given environment. As for a child process, the last entry wins.
func Lookup(environ []string) func(name string) (string, bool) {
	return func(name string) (string, bool) {
		for _, variable := range slices.Backward(environ) {
			if content, found := strings.CutPrefix(variable, name+"="); found {
				return content, true
			}
		}
		return "", false
	}
}
