// Package engine walks a checked workflow and decides what runs next.
//
// It has no goroutine, lock, clock, random source, file or socket. It asks a [Host], naming each
// request by its path in the graph, such as "review#2/files#1[7]/lint/turn1/try1". A host answers
// from its records where it can, so resuming a run is walking it again, and the same answers must
// always lead to the same requests.
package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/tool/spec"
	"github.com/conductor/conductor/internal/value"
)

// Host is the world outside a walk. Each call is looked up by its key; without a record the host
// does the work, commits it, and only then returns. An error that is not a *Failure stops the
// walk, which may later be taken up again from the same State.
type Host interface {
	// Do carries out one request. A failure of the request itself is part of the Result.
	Do(key string, request Request) (Result, error)
	// Sleep lets time pass. The time of waking is recorded, so a resume waits only for the rest.
	Sleep(key string, pause Pause) error
	// Await gets a person's answer.
	Await(key string, question Question) (Answer, error)
	// Fork runs each task of a batch through [Interpreter.RunTask], and returns their outcomes in order.
	Fork(key string, batch Batch) ([]Outcome, error)
	// Within runs body under limits that cover all requests below key. Its clock stands still
	// while everything inside waits for a person. Running out of time is a *Failure.
	Within(key string, limits Limits, body func(Host) error) error
	// Emit records an event, once for each key, with the next commit.
	Emit(key string, event Event)
	// Stopped returns the reason to stop, if there is one. It lets a loop that asks for nothing end.
	Stopped() error
}

// Request is one piece of work. Besides the Cue, exactly one of its fields is set.
type Request struct {
	Cue
	Turn   *Turn    `json:"turn,omitempty"`
	Tool   *ToolUse `json:"tool,omitempty"`
	Script *Script  `json:"script,omitempty"`
	Write  *Write   `json:"write,omitempty"`
	Action *Action  `json:"action,omitempty"`

	Worktree *Worktree `json:"worktree,omitempty"`
	Tidy     bool      `json:"tidy,omitempty"` // removes all the run's worktrees
}

// Cue says on whose behalf something is asked, so that scripted replies can be dealt to it.
type Cue struct {
	Step    string `json:"step"`              // the key of the step
	Purpose string `json:"purpose,omitempty"` // empty for the step's own work
	Round   int    `json:"round,omitempty"`   // how often the step has had this purpose before
	Call    int    `json:"call,omitempty"`    // the earlier model calls of this round, retries included
}

// The purposes for which the engine itself asks something on a step's behalf.
const (
	ForSummary  = "summary"
	ForDialog   = "dialog"
	ForJudge    = "judge"
	ForCommand  = "command"
	ForReview   = "review"
	ForSelector = "selector"
	ForPlan     = "plan"
)

// Purposes lists them.
var Purposes = []string{ForSummary, ForDialog, ForJudge, ForCommand, ForReview, ForSelector, ForPlan}

// Hash identifies what a request asks for, wherever in the graph it is asked, and leaves out
// what cannot change a good answer.
func (r Request) Hash() string {
	r.Cue = Cue{}
	if r.Turn != nil {
		turn := *r.Turn
		turn.MaxToolRounds, turn.Silence, turn.Session, turn.Spare, turn.LastChance = 0, 0, "", false, false
		r.Turn = &turn
	}
	return hash(r)
}

func hash(data any) string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(data) // plain data
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

// Turn asks a model for its next message.
type Turn struct {
	Provider provider.Config    `json:"provider"`
	Model    string             `json:"model,omitempty"`
	System   string             `json:"system,omitempty"`
	Messages []provider.Message `json:"messages"`
	Schema   json.RawMessage    `json:"schema,omitempty"`
	provider.Tuning
	Tools         spec.Set      `json:"tools,omitzero"`
	MaxToolRounds int           `json:"max_tool_rounds,omitempty"`
	Silence       time.Duration `json:"silence,omitempty"` // how long the model may show no sign of life
	Session       string        `json:"session,omitempty"`
	// Offered are tools that the interpreter runs itself. Their calls come back in the reply.
	Offered []provider.Tool `json:"offered,omitempty"`
	// Spare says that a fallback stands by, so a backend that cannot serve is a failure, not a stop.
	Spare bool `json:"spare,omitempty"`
	// LastChance marks the last repair, in which keeping to Schema matters more than having tools.
	LastChance bool `json:"last_chance,omitempty"`
}

// New returns the messages that the model has not answered yet.
func (t *Turn) New() []provider.Message {
	at := len(t.Messages)
	for at > 0 && t.Messages[at-1].Role != provider.Assistant {
		at--
	}
	return t.Messages[at:]
}

// ToolUse runs a tool that a model called.
type ToolUse struct {
	Call  provider.ToolCall `json:"call"`
	Tools spec.Set          `json:"tools"`
}

// Script runs a program.
type Script struct {
	Command string            `json:"command"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"dir"`
	Stdin   string            `json:"stdin,omitempty"`
}

// Write replaces a file inside a folder.
type Write struct {
	Dir     string `json:"dir"`
	Path    string `json:"path"`
	Content string `json:"content"`
}

// Result is what came of a Request.
type Result struct {
	Reply     *provider.Reply      `json:"reply,omitempty"`
	Provider  string               `json:"provider,omitempty"` // the backend that was asked
	Cost      *float64             `json:"cost_usd,omitempty"` // nil if the price is unknown
	Tool      *provider.ToolResult `json:"tool,omitempty"`
	Script    *ScriptResult        `json:"script,omitempty"`
	Action    *value.Map           `json:"action,omitempty"` // the step's output
	Workspace *Workspace           `json:"workspace,omitempty"`
	Branches  []string             `json:"branches,omitempty"` // those that tidying has kept
	// Tally counts the tools that a backend with its own loop ran during the turn.
	Tally Tally `json:"tally,omitzero"`

	Failure    *Failure      `json:"failure,omitempty"`
	Retryable  bool          `json:"retryable,omitempty"`
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	// CutOff says that a script, action or tool was started, and the run stopped before it ended.
	CutOff bool `json:"cut_off,omitempty"`
}

// Tally counts what an agent did with its tools.
type Tally struct {
	Uses        int `json:"uses,omitempty"`
	Errors      int `json:"errors,omitempty"`
	Delegations int `json:"delegations,omitempty"`
}

// ScriptResult is how a program ended.
type ScriptResult struct {
	Stdout    string `json:"stdout,omitempty"`
	Stderr    string `json:"stderr,omitempty"`
	ExitCode  int    `json:"exit_code"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Pause is a length of time to sleep.
type Pause struct {
	Length  time.Duration
	Backoff bool // before a retry: the host adds jitter
}

// Limits bound a step, or a run of a workflow. A zero field sets no limit.
type Limits struct {
	Time    time.Duration
	Setting string // what sets Time, for the message
	USD     float64
	Tokens  int64
	// WarnUSD and WarnTokens make a spent budget a warning in place of a stop.
	WarnUSD, WarnTokens bool
	// Lock comes by itself. Bodies with the same lock never overlap, even if one waits for a person
	// or is stopped. Inside a holder, a body contends only with others inside that holder.
	Lock string
}

// Batch is a set of branches. It is plain data, so a host may send it to another machine.
type Batch struct {
	Scope *State `json:"scope"` // what every branch sees; nobody changes it meanwhile
	Tasks []Task `json:"tasks"`
	Limit int    `json:"limit"` // how many run at once; they start in order
	// FailFast makes the first failure cancel the other branches, and Fork return that failure.
	FailFast bool `json:"fail_fast,omitempty"`
}

// Task is one branch: a member of a group, and for a for_each its item.
type Task struct {
	Key    string     `json:"key"`
	Label  string     `json:"label"`  // the member's name, or the item's key
	Parent string     `json:"parent"` // the group's key
	Group  string     `json:"group"`  // and its name
	Member int        `json:"member,omitempty"`
	Locals *value.Map `json:"locals,omitempty"` // the names that only this branch sees
	Brief  string     `json:"brief,omitempty"`  // what a supervisor asks of the worker
	Alone  bool       `json:"alone,omitempty"`  // nothing else runs meanwhile
	Needs  []int      `json:"needs,omitempty"`  // tasks that must end before this one starts
	Nested bool       `json:"nested,omitempty"` // it runs steps of its own
	// Workspace is where the group works.
	Workspace *Workspace `json:"workspace,omitempty"`
}

// Outcome is how a Task ended.
type Outcome struct {
	Label    string    `json:"label"`
	Output   value.Box `json:"output"`
	Failure  *Failure  `json:"failure,omitempty"`
	Ending   *Ending   `json:"ending,omitempty"`
	Sessions []Session `json:"sessions,omitempty"`
	Tally    Tally     `json:"tally,omitzero"`
	Skipped  bool      `json:"skipped,omitempty"` // it failed because something that it needs did
}
