package cli

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/check"
	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/effect"
	"github.com/conductor/conductor/internal/local"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/value"
)

type runFlags struct {
	runOptions
	inputs                        inputFlags
	id                            string
	instructions                  []string
	dryRun, workspace, listLoaded bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run FILE|FOLDER",
		Short: "Check a workflow, then run it",
		Long: "Check a workflow, then run it. The result goes to stdout as JSON, and progress to stderr.\n\n" +
			"Exit codes: 0 done, 1 invalid or failed, 2 wrong usage, 3 saved and waiting, 130 interrupted.",
		Example: `  conductor run review.yaml --input.goal="Add a login page"
  conductor run review.yaml --replies replies.yaml -i goal=Test
  conductor run review.yaml -p ollama --model qwen3 --inputs inputs.yaml`,
		Args: needs("FILE"), ValidArgsFunction: completeWorkflows,
		RunE: func(command *cobra.Command, args []string) error { return a.run(command, args[0], &f) },
	}
	flags := command.Flags()
	f.inputs.register(flags)
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan, and run nothing")
	flags.StringVar(&f.id, "run-id", "", "name the run `ID` in place of a random one")
	f.register(command)
	f.temporal.registerQueue(command)
	a.sourceFlag(command)
	flags.StringArrayVar(&f.instructions, "instructions", nil, "put the text of `FILE` ahead of every prompt")
	flags.BoolVar(&f.workspace, "workspace-instructions", false, "likewise AGENTS.md, CLAUDE.md and Copilot's instruction files")
	flags.BoolVar(&f.listLoaded, "print-loaded-instructions", false, "list the instruction files that were read")
	return command
}

var runID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$`)
})

// newRunID returns the id that the user chose, or a random one.
func newRunID(chosen string) (string, error) {
	if chosen != "" && !runID().MatchString(chosen) {
		return "", usagef(`--run-id takes up to 100 letters, digits, "_", "." and "-", not %q`, chosen)
	}
	return cmp.Or(chosen, local.NewRunID()), nil
}

func (a *app) run(command *cobra.Command, path string, f *runFlags) error {
	job := local.Job{Environ: os.Environ()}
	spec := &job.Spec
	var err error
	if spec.RunID, err = newRunID(f.id); err != nil {
		return err
	}
	f.fromEnvironment()
	if err := f.apply(command, spec); err != nil {
		return err
	}
	var report diag.Report
	load := a.load
	if f.temporal.wanted() {
		load = a.loadForWorkers
	}
	job.Program = load(path, check.Options{Provider: spec.Provider, Scripted: f.replies != ""}, &report)
	if job.Program != nil {
		f.readReplies(spec, job.Program, &report)
	}
	if report.Failed() {
		return &report
	}
	spec.Bundle = job.Program.Bundle
	job.Secrets = effect.Secrets(spec.Bundle, job.Environ, job.Program.Literals)
	given, err := a.readInputs(f.inputs, job.Program.Root().Input.Field)
	if err != nil {
		return err
	}
	if f.dryRun {
		a.showWarnings(&report)
		return a.plan(job.Program, spec, given)
	}
	if check.Unsupplied(job.Program, given.Keys(), &report); report.Failed() {
		return &report
	}
	if len(job.Program.Refusals) > 0 {
		return refusals(job.Program, &report)
	}
	a.showWarnings(&report)
	if err := bindInputs(&job, given); err != nil {
		return err
	}
	if err := a.pinInstructions(&job, f); err != nil {
		return err
	}
	if f.temporal.wanted() {
		return a.runOnTemporal(command.Context(), job, f.runOptions)
	}
	if err := a.checkBackends(job); err != nil {
		return err
	}
	return withStore(func(s *store.Store) error {
		job.Store = s
		return a.carry(command.Context(), job, f.runOptions, f.here(s, spec.RunID), local.Start)
	})
}

func bindInputs(job *local.Job, given *value.Map) error {
	if err := job.Bind(given); err != nil {
		return fmt.Errorf("%w\ngive an input as --input.NAME=VALUE; \"conductor show %s\" lists them", err, quote(job.Spec.Bundle.Root))
	}
	return nil
}

func (a *app) pinInstructions(job *local.Job, f *runFlags) error {
	paths := f.instructions
	if f.workspace {
		paths = append(workspaceInstructions(a.dir), paths...)
	}
	if f.listLoaded {
		a.sayf("%s", strings.Join(append([]string{"Instructions from " + diag.Count(len(paths), "file")}, paths...), "\n  "))
	}
	texts, err := a.readInstructions(paths)
	for _, text := range texts {
		job.Spec.Instructions = append(job.Spec.Instructions, job.Secrets.Redact(text))
	}
	return err
}

// checkBackends makes sure, before anything is paid for, that this machine has the backends that
// the run will need. One that it only may need is a warning.
func (a *app) checkBackends(job local.Job) error {
	if job.Spec.Replies != nil {
		a.notef("The replies are scripted: no model is called.")
		return nil
	}
	var said []string
	once := func(say func(string, ...any), format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(said, text) {
			said = append(said, text)
			say("%s", text)
		}
	}
	type verdict struct {
		name string
		err  error
	}
	verdicts := map[diag.Pos]verdict{}
	for _, use := range job.Program.Agents() {
		object := use.Provider()
		v, known := verdicts[object.Pos]
		if !known {
			v.name, v.err = job.Spec.Ready(object.Config(), job.Secrets, job.Environ)
			verdicts[object.Pos] = v
		}
		if job.Spec.Provider == object.Name.Value && len(object.Settings()) > 0 {
			once(a.warnf, "--provider replaces the whole provider object at %s, its settings too", object.Pos)
		}
		if written, constant := use.Agent.Model.Constant(); constant && v.err == nil && v.name != "mock" {
			about, _ := provider.Lookup(v.name)
			named := cmp.Or(job.Spec.Model, written, use.Runtime.DefaultModel)
			switch model := job.Program.ModelOn(v.name, named); {
			case model == "" && about.DefaultModel == "":
				v.err = fmt.Errorf("the provider %q has no default model, and step %q names none for it; give --model NAME", v.name, use.Step.Name.Value)
			case model == "" && named != "":
				once(a.warnf, "models.yaml has no model of the tier %q for %q, so %s is used", named, v.name, about.DefaultModel)
			}
		}
		switch asked := job.Spec.Provider; {
		case v.err != nil && use.Certain:
			return v.err
		case v.err != nil:
			once(a.warnf, "%v", v.err)
		case v.name == "mock":
			once(a.notef, "The provider is a mock: every reply is a placeholder.")
		case asked == "claude" || asked == "" && object.Name.Value == "claude":
			if v.name == "claude" {
				once(a.notef, `"claude" means the Anthropic API here.`)
			} else {
				once(a.warnf, `"claude" means Claude Code here, since no API key is set. It ignores "temperature" and "max_tokens", `+
					`and an agent with no "tools" list may edit files and run commands. Name "claude-code" if you mean that.`)
			}
		}
	}
	return nil
}
