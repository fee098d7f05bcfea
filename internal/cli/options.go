package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/local"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/replies"
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
)

// runOptions are the flags that run, resume and answer share. A run pins them; a later command
// changes only those that it names.
type runOptions struct {
	provider, model, replies, events, log string
	timeout                               time.Duration
	metadata                              []string
	skipGates, trustWorkspace, plain, web bool
	maxIterations                         int
	budgetUSD                             float64
	budgetTokens                          int64
	temporal                              temporalFlags
}

func (o *runOptions) register(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&o.provider, "provider", "p", "", "run every agent on the backend `NAME`")
	flags.StringVar(&o.model, "model", "", "run every agent on the model `NAME`")
	flags.StringVar(&o.replies, "replies", "", "play the scripted replies in `FILE` in place of every model")
	flags.BoolVar(&o.skipGates, "skip-gates", false, "take the first option at every gate, and skip questions")
	flags.Var(duration{length: &o.timeout}, "timeout", "limit the working `TIME`, such as 90s or 2h")
	flags.Float64Var(&o.budgetUSD, "budget-usd", 0, "start no model call once `DOLLARS` are spent")
	flags.Int64Var(&o.budgetTokens, "budget-tokens", 0, "start no model call once `N` tokens are spent")
	flags.IntVar(&o.maxIterations, "max-iterations", 0, "raise max_iterations to `N`")
	flags.BoolVar(&o.trustWorkspace, "trust-workspace", false, "let a coding CLI run the hooks of the repository that it works in")
	flags.StringVar(&o.events, "events", "", "append events to `FILE` as JSON lines")
	flags.StringVarP(&o.log, "log-file", "l", "", "append a full log to `FILE`, or to one in the state folder with \"auto\"")
	flags.StringArrayVarP(&o.metadata, "metadata", "m", nil, "add `KEY=VALUE` to the run's metadata")
	flags.BoolVar(&o.plain, "no-interactive", false, "print plain lines, even on a terminal; gates still ask")
	flags.BoolVar(&o.web, "web", false, "also show the run on a page, where its gates can be answered")
	o.temporal.register(command)
	_ = command.RegisterFlagCompletionFunc("provider", cobra.FixedCompletions(provider.Names(), cobra.ShellCompDirectiveNoFileComp)) // it was defined just above
}

// fromEnvironment lets variables stand in for the flags of a new run.
func (o *runOptions) fromEnvironment() {
	o.provider, o.model = cmp.Or(o.provider, os.Getenv("CONDUCTOR_PROVIDER")), cmp.Or(o.model, os.Getenv("CONDUCTOR_MODEL"))
}

// apply writes the options into a run's spec.
func (o *runOptions) apply(command *cobra.Command, spec *local.Spec) error {
	if _, known := provider.Lookup(o.provider); o.provider != "" && !known {
		return fmt.Errorf("unknown provider %q; %s", o.provider, diag.Suggestion(o.provider, provider.Names()))
	}
	if err := o.temporal.stray(); err != nil {
		return err
	}
	changed := command.Flags().Changed
	for name, n := range map[string]float64{"max-iterations": float64(o.maxIterations), "budget-usd": o.budgetUSD, "budget-tokens": float64(o.budgetTokens)} {
		if changed(name) && !(n > 0 && n < 2e9) {
			return usagef("--%s must be above zero, and below two billion", name)
		}
	}
	if o.provider != "" {
		spec.Provider, spec.Replies = o.provider, nil
	}
	spec.Model = cmp.Or(o.model, spec.Model)
	spec.MaxIterations = cmp.Or(o.maxIterations, spec.MaxIterations)
	spec.BudgetUSD, spec.BudgetTokens = cmp.Or(o.budgetUSD, spec.BudgetUSD), cmp.Or(o.budgetTokens, spec.BudgetTokens)
	if changed("skip-gates") {
		spec.SkipGates = o.skipGates
	}
	if changed("trust-workspace") {
		spec.TrustWorkspace = o.trustWorkspace
	}
	spec.Timeout = cmp.Or(o.timeout, spec.Timeout)
	for _, pair := range o.metadata {
		key, text, err := splitPair("--metadata", "KEY=VALUE", pair)
		if err != nil {
			return err
		}
		spec.Metadata = spec.Metadata.With(value.MapOf(key, text))
	}
	return o.applyFiles(spec)
}

func (o *runOptions) applyFiles(spec *local.Spec) (err error) {
	log := o.log
	if log == "auto" {
		if log, err = home(); err != nil {
			return err
		}
		log = filepath.Join(log, "logs", spec.RunID+".log")
	}
	if log != "" {
		spec.LogFile, err = filepath.Abs(log)
	}
	if o.events != "" && err == nil {
		spec.EventsFile, err = filepath.Abs(o.events)
	}
	return err
}

// readReplies pins the scripted replies, if the options name any.
func (o *runOptions) readReplies(spec *local.Spec, program *workflow.Program, report *diag.Report) {
	if o.replies == "" {
		return
	}
	if node := document.ParseFile(o.replies, report); node != nil {
		spec.Replies = replies.Read(node, program, report)
	}
}
