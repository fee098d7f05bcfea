package replies

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
)

// mostAnswers ends a circle of gates or reviews, which max_iterations does not count.
const mostAnswers = 10_000

// Player deals a script's entries out to steps. It is safe for concurrent use, and a nil Player
// has no entries.
type Player struct {
	root    *workflow.Workflow
	crews   map[string]bool
	ordered bool // some list is dealt by how many calls the steps before have made

	mu    sync.Mutex
	lines map[string][]*line // by the name of the step
	dealt map[engine.Cue]deal
}

type line struct {
	path    engine.Path
	purpose string
	entries []value.Value
	visits  int
}

type deal struct {
	entry              value.Value
	visit, specificity int // the latter is 0 if no line matched
}

// NewPlayer plays what Read returned. Without a script it returns nil.
func NewPlayer(script *value.Map, program *workflow.Program) *Player {
	if script == nil {
		return nil
	}
	p := &Player{root: program.Root(), crews: map[string]bool{}, lines: map[string][]*line{}, dealt: map[engine.Cue]deal{}}
	for name, list := range script.All() {
		path, purpose := parseName(name)
		if entries, _ := list.([]value.Value); len(path) > 0 && len(entries) > 0 {
			step := path[len(path)-1].Name
			p.lines[step] = append(p.lines[step], &line{path: path, purpose: purpose, entries: entries})
			p.ordered = p.ordered || purpose != "" && len(entries) > 1
		}
	}
	for _, w := range program.Workflows {
		for _, step := range w.AllSteps() {
			p.crews[step.Name.Value] = p.crews[step.Name.Value] || step.Crew != nil
		}
	}
	return p
}

// NeedsOrder reports whether a task must run by itself for entries to be dealt in path order.
func (p *Player) NeedsOrder(task engine.Task) bool { return p != nil && (task.Nested || p.ordered) }

// Meet deals a cue its entry. A host calls it for every cue in path order, those that it replays
// too, so that the n-th visit gets the n-th entry whatever order branches run in.
func (p *Player) Meet(cue engine.Cue) {
	if p != nil && (cue.Purpose != "" || p.speaks(cue.Step)) {
		p.deal(cue)
	}
}

// speaks is false for a step that never takes a reply. It must not use up those of a namesake, such
// as the agent "review" inside the workflow step "review".
func (p *Player) speaks(key string) bool {
	flow := p.root
	var step *workflow.Step
	for _, segment := range engine.ParsePath(key) {
		if step != nil && step.Child != nil {
			flow = step.Child.Workflow
		}
		if step != nil && step.ForEach != nil {
			step = step.ForEach.Agent
		} else if step = flow.Step(segment.Name); step == nil {
			return true // a pattern's own doing
		}
	}
	return step != nil && step.Child == nil && !step.IsGroup() && step.Set == nil && step.Wait == nil && step.Terminate == nil
}

func (p *Player) deal(cue engine.Cue) (deal, bool) {
	if p == nil || cue.Step == "" {
		return deal{}, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	cue.Call = 0
	d, known := p.dealt[cue]
	for rank, path := range p.names(cue.Step) {
		for _, l := range p.lines[path[len(path)-1].Name] {
			if known || l.purpose != cue.Purpose || !l.path.Matches(path) {
				continue
			}
			if specificity := l.path.Specificity() + rank; specificity > d.specificity {
				d = deal{l.entries[min(l.visits, len(l.entries)-1)], l.visits, specificity}
			}
			l.visits++
		}
	}
	p.dealt[cue] = d
	return d, d.specificity > 0
}

// names returns the paths that a step answers to. A crew's task goes by its role and by its own name.
func (p *Player) names(step string) []engine.Path {
	path := engine.ParsePath(step)
	if n := len(path); n > 1 && p.crews[path[n-2].Name] && path[n-2].Item != path[n-1].Name {
		return []engine.Path{path, append(path[:n-1:n-1], engine.Segment{Name: path[n-2].Item})}
	}
	return []engine.Path{path}
}

func field(entry value.Value, key string) (value.Value, bool) {
	fields, _ := entry.(*value.Map)
	return fields.Get(key)
}

// nth returns an entry's n-th turn, from 0. The last repeats.
func nth(entry value.Value, n int) value.Value {
	turns, _ := field(entry, "$turns")
	if list, _ := turns.([]value.Value); len(list) > 0 {
		return list[min(n, len(list)-1)]
	}
	return entry
}

func scriptedFailure(entry value.Value) (engine.Result, bool) {
	name, failed := field(entry, "$error")
	if !failed {
		return engine.Result{}, false
	}
	kind, message := engine.ErrorKind(value.Text(name)), "scripted "+value.Text(name)
	if own, ok := field(entry, "message"); ok {
		message = value.Text(own)
	}
	retry, _ := field(entry, "retry")
	return engine.Result{Failure: &engine.Failure{Kind: kind, Message: message}, Retryable: errorKinds[kind] && retry != false}, true
}

// Turn plays a model.
func (p *Player) Turn(cue engine.Cue, turn *engine.Turn) (engine.Result, error) {
	d, ok := p.deal(cue)
	entry := nth(d.entry, cue.Call)
	switch {
	case ok:
	case cue.Purpose == engine.ForSummary:
		entry = "[scripted summary]"
	case cue.Purpose == engine.ForDialog:
		entry = engine.NoDialog
	default:
		path := engine.ParsePath(cue.Step)
		name := strings.TrimSuffix(path[len(path)-1].Name+"."+cue.Purpose, ".")
		return engine.Result{}, fmt.Errorf("the replies have nothing for %q, at step %q; add a line such as %s: [\"a reply\"]", name, cue.Step, name)
	}
	if mate, delegates := field(entry, "$delegate"); delegates {
		call := provider.ToolCall{ID: fmt.Sprint("call", cue.Call), Name: "delegate", Arguments: value.JSON(mate)}
		if len(turn.Offered) == 0 {
			return engine.Result{}, fmt.Errorf("the replies for step %q delegate, but it has nobody to delegate to", cue.Step)
		}
		return engine.Result{Reply: &provider.Reply{Message: provider.Message{Role: provider.Assistant, Calls: []provider.ToolCall{call}}}}, nil
	}
	if result, failed := scriptedFailure(entry); failed {
		return result, nil
	}
	if text, ok := field(entry, "result"); ok && turn.Schema == nil && entry.(*value.Map).Len() == 1 {
		entry = text // the output of an agent without a schema
	}
	return engine.Result{Reply: &provider.Reply{Message: provider.Message{Role: provider.Assistant, Text: value.Text(entry)}}}, nil
}

// Script plays a program, if the script names its step. Anything but a map with exit_code, stdout
// or stderr is what the program printed.
func (p *Player) Script(cue engine.Cue) (engine.Result, bool) {
	d, ok := p.deal(cue)
	if result, failed := scriptedFailure(d.entry); failed || !ok {
		return result, ok
	}
	code, hasCode := field(d.entry, "exit_code")
	stdout, hasStdout := field(d.entry, "stdout")
	stderr, hasStderr := field(d.entry, "stderr")
	if !hasCode && !hasStdout && !hasStderr {
		stdout = d.entry
	}
	number, _ := value.Float(code)
	return engine.Result{Script: &engine.ScriptResult{Stdout: textOf(stdout), Stderr: textOf(stderr), ExitCode: int(number)}}, true
}

// Action plays an action, if the script names its step. The entry is its data, or as text its text.
func (p *Player) Action(cue engine.Cue, action *engine.Action) (engine.Result, bool) {
	d, ok := p.deal(cue)
	if result, failed := scriptedFailure(d.entry); failed || !ok {
		return result, ok
	}
	data, _ := value.ParseJSON(textOf(d.entry)) // null if it is not JSON
	output := value.MapOf("text", textOf(d.entry), "data", data)
	if action.Name == workflow.Webhook {
		output.Set("status", int64(http.StatusOK))
	}
	return engine.Result{Action: output}, true
}

func textOf(v value.Value) string {
	if v == nil {
		return ""
	}
	return value.Text(v)
}

// Answer plays a person, if the script names the step that asks.
func (p *Player) Answer(q engine.Question) (answer engine.Answer, ok bool, err error) {
	var entry value.Value
	step := q.Cue.Step
	d, ok := p.deal(q.Cue)
	switch list, isList := d.entry.([]value.Value); {
	case q.Kind == engine.DialogQuestion:
		said, _ := field(nth(d.entry, 0), "user")
		list, _ = said.([]value.Value)
		if ok = ok && said != nil; q.Number <= len(list) {
			entry = list[q.Number-1]
		}
	case q.Kind != engine.FormQuestion:
		entry = d.entry
	case isList && q.Number <= len(list):
		entry = list[q.Number-1]
	case value.TypeName(d.entry) == "object":
		entry, _ = field(d.entry, q.ID)
	case !isList:
		entry = d.entry
	}
	switch {
	case !ok:
		return answer, false, nil
	case q.Cue.Round >= mostAnswers/100 || d.visit >= mostAnswers && !strings.Contains(step, "["):
		return answer, true, fmt.Errorf("the replies answer %q without end; finish its list with a choice that leaves the loop", q.Step)
	case entry == nil && q.Kind == engine.FormQuestion:
		return engine.Answer{Choice: engine.Skip}, true, nil
	case entry == nil && q.Kind == engine.DialogQuestion:
		return q.Default, true, nil
	}
	if _, timedOut := field(entry, "$timeout"); timedOut && q.Deadline == 0 {
		return answer, true, fmt.Errorf(`the replies let step %q time out, but it has no "deadline"`, step)
	} else if timedOut {
		return engine.Answer{TimedOut: true}, true, nil
	}
	choice, text := entry, value.Value(nil)
	if _, isMap := entry.(*value.Map); isMap {
		choice, _ = field(entry, "choice")
		text, _ = field(entry, "text")
	}
	if choice == nil && q.FreeText && textOf(text) != "" {
		return engine.Answer{Text: textOf(text)}, true, nil
	}
	if answer, err = q.Resolve(textOf(choice)); err != nil {
		return answer, true, fmt.Errorf("the replies for step %q: %w", step, err)
	}
	if _, isNumber := value.ParseNumber(textOf(choice)); isNumber && q.FreeText && strings.HasPrefix(answer.Choice, ":") {
		answer = engine.Answer{Text: textOf(choice)} // "How many?" is not answered by the place of "Skip" in a menu
	}
	if answer.Choice == engine.Back {
		return answer, true, fmt.Errorf("the replies for step %q cannot go back: the same answers would come again", step)
	}
	if answer.Choice != "" {
		answer.Text = textOf(text)
	}
	if by, _ := field(entry, "by"); q.Tracked() {
		answer.Responses = []engine.Response{{By: cmp.Or(textOf(by), "scripted"), Choice: answer.Choice, Text: answer.Text, At: time.Unix(0, 0)}}
	}
	return answer, true, nil
}
