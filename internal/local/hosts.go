package local

import (
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/secret"
)

// What another host needs in order to treat keys, failures and secrets as this one does.

// Below returns a test for keys that are one of prefixes, or lie below one.
func Below(prefixes []string) func(key string) bool { return below(prefixes) }

// ParentOf returns the key of the group or child that holds a step.
func ParentOf(step string) string { return parentOf(step) }

// Fresh returns a copy of a recorded failure, because the interpreter adds to those it is given.
func Fresh(failure *engine.Failure) *engine.Failure { return fresh(failure) }

// Show returns a copy of plain data for people to see, with secrets written as ${NAME}.
func Show[T any](mark secret.Mark, data T) T { return show(mark, data) }
