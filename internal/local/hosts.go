package local

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/replies"
	"github.com/conductor/conductor/internal/secret"
)

// What another host needs in order to treat keys, failures, secrets and questions as this one does.

// Below returns a test for keys that are one of prefixes, or lie below one.
func Below(prefixes []string) func(key string) bool {
	set := make(map[string]bool, len(prefixes))
	for _, prefix := range prefixes {
		set[prefix] = true
	}
	return func(key string) bool {
		for i := range len(key) {
			if (key[i] == '/' || key[i] == '[') && set[key[:i]] {
				return true
			}
		}
		return set[key]
	}
}

// ParentOf returns the key of the group or child that holds a step.
func ParentOf(step string) string {
	parent := step[:max(0, strings.LastIndexByte(step, '/'))]
	if strings.HasSuffix(parent, "]") {
		return parent[:strings.LastIndexByte(parent, '[')]
	}
	return parent
}

// Fresh returns a copy of a recorded failure, because the interpreter adds to those it is given.
func Fresh(failure *engine.Failure) *engine.Failure {
	if failure == nil {
		return nil
	}
	copied := *failure
	copied.Redo = slices.Clone(failure.Redo)
	return &copied
}

// Show returns a copy of plain data for people to see, with secrets written as ${NAME}.
func Show[T any](mark secret.Mark, data T) T {
	var shown T
	if err := json.Unmarshal([]byte(mark.Show(string(encode(data)))), &shown); err != nil {
		return data // nested too deeply to read back
	}
	return shown
}

// ModelLabel returns what people are told of the model of an agent that asks for model.
func (s *Spec) ModelLabel(model string) string {
	switch {
	case s.Replies != nil:
		return "scripted"
	case s.Provider == "mock":
		return "mock"
	}
	return cmp.Or(s.Model, model)
}

// StandIn answers for a person, where the run's options say how. It always answers a LimitQuestion.
func (s *Spec) StandIn(player *replies.Player, question engine.Question) (answer engine.Answer, answered bool, err error) {
	if question.Kind == engine.LimitQuestion {
		return engine.Answer{Text: strconv.Itoa(max(0, s.MaxIterations-question.Limit)), Auto: true}, true, nil
	}
	if answer, answered, err = player.Answer(question); answered || !s.SkipGates || question.Role != "" || question.Kind == PlayQuestion {
		return answer, answered, err
	}
	answer = question.Default
	answer.Auto = true
	return answer, true, nil
}

// Signed returns an answer as that of this machine's user, if it should name somebody and does not.
func (w *Wait) Signed(answer engine.Answer) engine.Answer {
	if w.Tracked() && answer.Responses == nil && !answer.TimedOut && !answer.Auto {
		answer.Responses = []engine.Response{{By: localUser(), Choice: answer.Choice, Text: answer.Text, At: time.Now()}}
	}
	return answer
}
