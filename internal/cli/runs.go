package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/local"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/temporal"
	"github.com/conductor/conductor/internal/terminal"
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
)

func (a *app) runsCommand() *cobra.Command {
	runs := a.listCommand("runs", "List, show, cancel, prune and export runs")
	runs.SuggestFor = []string{"status", "stop", "checkpoint", "fleet", "replay"} // commands of the Python conductor
	runs.AddCommand(a.listCommand("list", "List runs, newest first"), a.showRunCommand(), a.cancelCommand(), a.pruneCommand(), a.exportCommand())
	return runs
}

func (a *app) listCommand(name, short string) *cobra.Command {
	var asJSON bool
	var status string
	var t temporalFlags
	command := &cobra.Command{
		Use: name, Short: short, Args: needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			if ctx := command.Context(); t.wanted() {
				return t.with(ctx, func(c *temporal.Client) error {
					return a.listRuns(func() ([]store.Run, error) { return c.Runs(ctx) }, status, asJSON)
				})
			}
			return withStore(func(s *store.Store) error { return a.listRuns(s.Runs, status, asJSON) })
		},
	}
	t.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().StringVar(&status, "status", "", "list only runs with this `STATUS`")
	return command
}

func (a *app) listRuns(list func() ([]store.Run, error), status string, asJSON bool) error {
	if known := strings.Fields("queued running waiting paused interrupted completed failed cancelled"); status != "" && !slices.Contains(known, status) {
		return usagef("unknown status %q; %s", status, diag.Suggestion(status, known))
	}
	runs, err := list()
	runs = slices.DeleteFunc(runs, func(run store.Run) bool { return status != "" && string(run.Status) != status })
	switch {
	case err != nil:
		return err
	case asJSON:
		return a.printJSON(runs)
	case len(runs) == 0:
		a.notef("There are no runs.")
		return nil
	}
	rows := [][]string{{"RUN", "WORKFLOW", "STATUS", "STARTED"}}
	for _, run := range runs {
		rows = append(rows, []string{run.ID, clip(run.Workflow, 40), string(run.Status), run.Created.Format("2006-01-02 15:04")})
	}
	a.printf("%s", table("", rows))
	return nil
}

func (a *app) showRunCommand() *cobra.Command {
	var asJSON bool
	var t temporalFlags
	show := func(report *local.Report, err error) error {
		if err != nil {
			return err
		} else if asJSON {
			return a.printJSON(report)
		}
		a.showRun(report, t.words())
		return nil
	}
	command := &cobra.Command{
		Use: "show RUN", Short: "Show a run's steps, usage and result; with --verbose, each prompt and output",
		Args: needs("RUN"), ValidArgsFunction: completeRuns(),
		RunE: func(command *cobra.Command, args []string) error {
			if ctx := command.Context(); t.wanted() {
				return t.with(ctx, func(c *temporal.Client) error { return show(c.Describe(ctx, args[0])) })
			}
			return withStore(func(s *store.Store) error {
				run, err := s.Run(args[0])
				if err != nil {
					return err
				}
				return show(local.Describe(s, run))
			})
		},
	}
	t.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func describeUsage(u local.Usage) string {
	if u.Input+u.Output == 0 {
		return ""
	}
	text := terminal.Tokens(u.Input) + " in, " + terminal.Tokens(u.Output) + " out"
	if u.Cost != nil {
		text += ", " + terminal.Cost(u.Cost)
	}
	return text
}

func (a *app) showRun(r *local.Report, flags string) {
	head := [][]string{{"Run", r.ID}, {"Workflow", r.Workflow + " (" + r.File + ")"}, {"Status", string(r.Status)}, {"Started", r.Created.Format(time.DateTime)}}
	if used := describeUsage(r.Usage); used != "" {
		head = append(head, []string{"Tokens", used})
	}
	a.printf("%s", table("", head))
	rows := [][]string{{"STEP", "TYPE", "STATUS", "TIME", "MODEL", "TOKENS", ""}}
	for _, step := range r.Steps {
		took := ""
		if !step.Ended.IsZero() {
			took = terminal.Duration(step.Ended.Sub(step.Started))
		}
		var notes []string
		for noun, n := range map[string]int{"retry": step.Retries, "repair": step.Repairs, "tool call": step.ToolCalls} {
			if n > 0 {
				notes = append(notes, strings.Replace(diag.Count(n, noun), "retrys", "retries", 1))
			}
		}
		slices.Sort(notes)
		if step.Error != nil {
			notes = append(notes, clip(step.Error.Message, 60))
		}
		rows = append(rows, []string{clip(step.Key, 60), step.Type, string(step.Status), took, step.Model, describeUsage(step.Usage), strings.Join(notes, ", ")})
	}
	if len(r.Steps) > 0 {
		a.printf("\n%s", table("", rows))
	}
	for _, step := range r.Steps {
		if a.verbose && step.Prompt != "" {
			a.printf("\nPrompt of %s:\n%s\n", step.Key, indented(step.Prompt))
		}
		if a.verbose && step.Status == store.Completed {
			a.printf("\nOutput of %s:\n%s\n", step.Key, indented(value.JSON(step.Output.V)))
		}
	}
	if r.Error != nil {
		a.printf("\nError: %v [%s]\n", r.Error, r.Error.Kind)
	}
	for i, wait := range r.Waiting[:min(len(r.Waiting), 5)] {
		if a.printf("\nWaiting at %s:\n%s\n", wait.Key, indented(wait.Prompt)); i == min(len(r.Waiting), 5)-1 {
			a.printf("\n%s", answerCommands(r.ID, flags, r.Waiting))
		}
	}
	if r.Output != nil {
		a.printf("\nResult:\n")
		for name, v := range r.Output.All() {
			a.printf("%s\n", indented(name+": "+value.Text(v)))
		}
	}
}

func indented(text string) string {
	return "  " + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n  ")
}

func (a *app) cancelCommand() *cobra.Command {
	var t temporalFlags
	command := &cobra.Command{
		Use: "cancel RUN...", Short: "End runs for good, in whatever process they are",
		Args: needs("RUN..."), ValidArgsFunction: completeRuns(store.Running, store.Waiting, store.Paused, store.Interrupted, store.Failed),
		RunE: func(command *cobra.Command, ids []string) error {
			if t.wanted() {
				return a.cancelOnTemporal(command.Context(), &t, ids)
			}
			return withStore(func(s *store.Store) (err error) {
				for _, id := range ids {
					err = errors.Join(err, a.cancel(s, id))
				}
				return err
			})
		},
	}
	t.register(command)
	return command
}

func (a *app) cancel(s *store.Store, id string) error {
	// An owner may park or die before it sees the request, so ask until it has taken effect.
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		run, err := s.Run(id)
		if err == nil && run.Status == store.Cancelled {
			a.notef("Run %q is cancelled.", id)
			return nil
		}
		if err == nil {
			err = local.Cancel(s, run)
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("the process that has run %q does not respond; it will stop when it sees the request", id)
}

func (a *app) pruneCommand() *cobra.Command {
	var olderThan string
	var keep int
	var all, dryRun bool
	command := &cobra.Command{
		Use: "prune", Short: "Delete completed and cancelled runs from this machine's store", Args: needs(),
		RunE: func(*cobra.Command, []string) error {
			age, err := parseAge(olderThan)
			if err != nil {
				return usagef("--older-than: %w", err)
			}
			return withStore(func(s *store.Store) error {
				runs, err := s.Runs()
				if err != nil {
					return err
				}
				doomed := slices.DeleteFunc(runs[min(max(keep, 0), len(runs)):], func(run store.Run) bool {
					return run.Owned || !all && !run.Status.Final() || time.Since(run.Updated) < age
				})
				return a.prune(s, doomed, dryRun)
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&olderThan, "older-than", "", "only those untouched for this `TIME`, such as 12h or 30d")
	flags.IntVar(&keep, "keep", 0, "keep the newest `N` runs")
	flags.BoolVar(&all, "all", false, "also runs that could be resumed")
	flags.BoolVar(&dryRun, "dry-run", false, "list them, and delete nothing")
	return command
}

func parseAge(text string) (time.Duration, error) {
	if days, err := strconv.ParseFloat(strings.TrimSuffix(text, "d"), 64); err == nil && (days == 0 || days > 0 && strings.HasSuffix(text, "d")) {
		return workflow.Seconds(days * 24 * 3600).Duration(), nil
	} else if text == "" || text == "0s" {
		return 0, nil
	}
	return workflow.ParseDuration(text)
}

func (a *app) prune(s *store.Store, runs []store.Run, dryRun bool) error {
	deleted := 0
	for _, run := range runs {
		if dryRun {
			a.printf("%s\n", run.ID)
		} else if err := local.Delete(s, run); err == nil {
			deleted++
		} else if !errors.Is(err, store.ErrOwned) && !errors.Is(err, store.ErrNoRun) {
			return err
		}
	}
	if !dryRun {
		a.notef("Deleted %s.", diag.Count(deleted, "run"))
	}
	if deleted > 0 {
		if err := s.Compact(); err != nil {
			a.warnf("the space will be reused, but could not be given back: %v", err)
		}
	}
	return nil
}
