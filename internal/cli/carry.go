package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/local"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/terminal"
)

type observer = func(time.Time, engine.Event)

// continuation takes a run as far as it goes.
type continuation = func(context.Context, local.Job) (local.Ending, error)

// site is where a run lives.
type site struct {
	id    string
	flags string // what a command needs in order to find it there
	waits func() ([]local.Wait, error)
}

// here returns the site of a run in this machine's store.
func (o *runOptions) here(s *store.Store, id string) site {
	return site{id: id, flags: o.temporal.words(), waits: func() ([]local.Wait, error) {
		run, err := s.Run(id)
		if err != nil {
			return nil, err
		}
		return local.Waits(s, run)
	}}
}

// carry takes a run as far as it goes, with the terminal attached, and tells how it ended.
func (a *app) carry(ctx context.Context, job local.Job, o runOptions, at site, begin continuation) error {
	if o.web {
		shown, done, err := a.withPage(ctx, job, begin)
		if err != nil {
			return err
		}
		defer done()
		begin = shown
	}
	ui := terminal.New(terminal.Options{In: a.in, Err: a.errOut, Level: a.level(), Environ: job.Environ, Plain: o.plain})
	defer ui.Close()
	trace, endTrace := a.trace(job)
	defer endTrace()
	observers := []observer{ui.Observe, trace}
	for _, sink := range []struct {
		flag, path string
		observe    func(io.Writer) observer
	}{{"--events", job.Spec.EventsFile, eventLines}, {"--log-file", job.Spec.LogFile, fullLog}} {
		if sink.path == "" {
			continue
		}
		file, err := appendTo(sink.path)
		if err != nil {
			return fmt.Errorf("%w; name another file with %s", err, sink.flag)
		}
		defer file.Close()
		observers = append(observers, sink.observe(file))
	}
	if o.log == "auto" {
		a.notef("The log is %s", job.Spec.LogFile)
	}
	job.Spec.Metadata = job.Redact(job.Spec.Metadata)
	job.Person = person{ui}
	var underWay atomic.Bool
	job.Observe = func(when time.Time, event engine.Event) {
		underWay.Store(true)
		for _, observe := range observers {
			observe(when, event)
		}
	}
	ending, err := begin(ctx, job)
	ui.Close()
	if err != nil && underWay.Load() {
		return fmt.Errorf("%w\nThen continue with: conductor resume %s", err, at.id+at.flags+at.blobsFor(err.Error()))
	} else if err != nil {
		return err
	}
	if cost := job.Program.Root().Cost; cost.ShowSummary && cost.ShowPerAgent && ending.Status != store.Waiting {
		a.showSpenders(ending.Spenders)
	}
	return a.conclude(at, ending)
}

type person struct{ *terminal.UI }

func (p person) Ask(ctx context.Context, question engine.Question) (engine.Answer, error) {
	answer, err := p.UI.Ask(ctx, question)
	switch {
	case errors.Is(err, terminal.ErrNobody):
		err = local.ErrNobody
	case errors.Is(err, terminal.ErrInterrupted):
		err = context.Canceled
	}
	return answer, err
}

func appendTo(path string) (*os.File, error) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // opening says what is wrong
	return os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
}

func eventLines(w io.Writer) observer {
	var mu sync.Mutex
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return func(at time.Time, event engine.Event) {
		if event.Type == engine.Streamed {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		// A full disk here must not end the run; the journal has every event.
		_ = encoder.Encode(struct {
			Type      engine.EventType `json:"type"`
			Timestamp float64          `json:"timestamp"`
			Data      engine.Event     `json:"data"`
		}{event.Type, float64(at.UnixMilli()) / 1000, event})
	}
}

func fullLog(w io.Writer) observer {
	return terminal.New(terminal.Options{In: strings.NewReader(""), Err: w, Level: terminal.Verbose, Plain: true}).Observe
}

func (a *app) showSpenders(bills map[local.Spender]local.Bill) {
	if len(bills) < 2 {
		return // the closing line has said it all
	}
	rows := [][]string{{"AGENT", "MODEL", "CALLS", "IN", "CACHED", "OUT", "COST"}}
	for _, spender := range slices.SortedFunc(maps.Keys(bills), func(x, y local.Spender) int {
		return cmp.Or(cmp.Compare(bills[y].USD, bills[x].USD), cmp.Compare(bills[y].Input, bills[x].Input), cmp.Compare(x.Agent, y.Agent), cmp.Compare(x.Model, y.Model))
	}) {
		bill := bills[spender]
		rows = append(rows, []string{
			spender.Agent, spender.Model, strconv.Itoa(bill.Calls),
			terminal.Tokens(bill.Input), terminal.Tokens(bill.CacheRead), terminal.Tokens(bill.Output), terminal.Cost(bill.Cost()),
		})
	}
	a.notef("\n%s", table("  ", rows))
}

// conclude prints a run's result, or what would carry it on, and picks the exit code.
func (a *app) conclude(at site, ending local.Ending) error {
	id := at.id
	if ending.Output != nil {
		if err := a.printJSON(ending.Output); err != nil {
			return fmt.Errorf("cannot print the result: %w; \"conductor runs show %s\" has it", err, id+at.flags)
		}
	}
	resume := "conductor resume " + id + at.flags
	switch failure := ending.Error; {
	case ending.Status == store.Completed:
		return exit(ending.ExitCode)
	case ending.Status == store.Waiting:
		return cmp.Or(a.showWaits(at), error(exit(exitWaiting)))
	case ending.Status == store.Paused:
		a.sayf("Run %q is paused: %s\nContinue it with: %s", id, failure.Message, resume)
		return exit(exitWaiting)
	case ending.Status == store.Interrupted:
		a.sayf("Run %q is saved. Continue it with: %s", id, resume)
		return exit(exitInterrupted)
	case ending.Status == store.Running:
		a.sayf("Run %q goes on without this command.\nFollow it with: %s\nEnd it with:    conductor runs cancel %s", id, resume, id+at.flags)
		return exit(exitInterrupted)
	case ending.Status == store.Cancelled:
		return fmt.Errorf("run %q was cancelled", id)
	case ending.Output != nil || failure.Kind == engine.NoRoute || failure.Kind == engine.TemplateError && failure.Step != "":
		// A resume would come to the same end.
		a.sayf("error: %s", describeFailure(failure))
		return exit(cmp.Or(ending.ExitCode, exitFailed))
	case strings.Contains(failure.Message, "max_iterations"):
		resume += " --max-iterations N"
	case strings.Contains(failure.Message, "--budget-usd"):
		resume += " --budget-usd DOLLARS"
	case strings.Contains(failure.Message, "--budget-tokens"):
		resume += " --budget-tokens N"
	default:
		resume += at.blobsFor(failure.Message)
	}
	a.sayf("error: %s\nThe finished steps are saved. Continue with: %s", describeFailure(ending.Error), resume)
	return exit(exitFailed)
}

// describeFailure puts a failure's kind at the end of its first line.
func describeFailure(failure *engine.Failure) string {
	first, rest, _ := strings.Cut(failure.Error(), "\n")
	return strings.TrimSpace(fmt.Sprintf("%s [%s]\n%s", first, failure.Kind, rest))
}

// showWaits prints the commands that answer a parked run.
func (a *app) showWaits(at site) error {
	waits, err := at.waits()
	if err == nil {
		a.sayf("Run %q is saved, and waits for %s.\n%s", at.id, diag.Count(len(waits), "answer"), strings.TrimRight(answerCommands(at.id, at.flags, waits), "\n"))
	}
	return err
}

func isPlayed(wait local.Wait) bool { return wait.Kind == local.PlayQuestion }

func playedBy(id string) string {
	return fmt.Sprintf("run %q is played by a coding CLI; ask that to continue it", id)
}

func answerCommands(id, flags string, waits []local.Wait) string {
	const mostShown = 5
	var rows [][]string
	several, played := len(waits) > 1, slices.ContainsFunc(waits, isPlayed)
	waits = slices.DeleteFunc(slices.Clone(waits), isPlayed)
	for _, wait := range waits[:min(len(waits), mostShown)] {
		command := func(words string) string {
			if several {
				words += " --key " + quote(wait.Key)
			}
			return "conductor answer " + id + " " + words + flags
		}
		for i, option := range wait.Options {
			choice := option.Value
			if quote(choice) != choice && wait.Option(strconv.Itoa(i+1)).Value == "" {
				choice = strconv.Itoa(i + 1)
			}
			if choice = quote(choice); option.PromptFor != "" {
				choice += ` --text "..."`
			}
			rows = append(rows, []string{command(choice), "# " + option.Label})
		}
		if wait.FreeText {
			rows = append(rows, []string{command(`--text "..."`), "# in your own words"})
		}
	}
	text := table("  ", rows)
	if len(waits) > mostShown {
		text += fmt.Sprintf("  and %d more; \"conductor runs show %s --json\" lists all\n", len(waits)-mostShown, id+flags)
	}
	if played {
		text += "  " + playedBy(id) + "\n"
	}
	return text
}
