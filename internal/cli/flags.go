package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/workflow"
)

// spellOutInputs rewrites --input.NAME=V and --input.NAME V as --input NAME=V.
func spellOutInputs(args []string) []string {
	spelt := []string{}
	for i := 0; i < len(args); i++ {
		pair, dotted := strings.CutPrefix(args[i], "--input.")
		switch {
		case args[i] == "--":
			return append(spelt, args[i:]...)
		case !dotted:
			spelt = append(spelt, args[i])
		case strings.Contains(pair, "=") || i+1 == len(args) || strings.HasPrefix(args[i+1], "--"):
			spelt = append(spelt, "--input="+pair)
		default:
			i++
			spelt = append(spelt, "--input="+pair+"="+args[i])
		}
	}
	return spelt
}

// absentFlags are those of the Python tool that we lack, with what to do in their place.
var absentFlags = map[string]string{
	"web-bg":   `run it in the background with your shell, and follow it with "conductor runs show"`,
	"web-port": `--web picks a free port; "conductor serve --listen" shows every run on a fixed one`,
	"guidance": "a run goes on with the prompts that it began with; start a new one with --instructions",
}

// explainFlag rewords an error in parsing the flags.
func explainFlag(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		expected := map[string]string{
			"bool": "expected true or false", "int": "expected a whole number", "int64": "expected a whole number", "float64": "expected a number",
		}[flag.Value.Type()]
		return fmt.Errorf("--%s cannot be %q; %s", flag.Name, invalid.GetValue(), cmp.Or(expected, invalid.Unwrap().Error()))
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if instead := absentFlags[unknown.GetSpecifiedName()]; instead != "" {
		return fmt.Errorf("%w; %s", err, instead)
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if near := diag.Closest(unknown.GetSpecifiedName(), names); near != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, near)
	}
	return err
}

// choice is a flag that takes one of some words.
type choice struct {
	word  *string
	among []string
}

func (c choice) String() string { return *c.word }
func (c choice) Type() string   { return "string" }

func (c choice) Set(word string) error {
	if !slices.Contains(c.among, word) {
		return errors.New(diag.Suggestion(word, c.among))
	}
	*c.word = word
	return nil
}

// choiceFlag adds such a flag, and its completion. The default is what word holds.
func choiceFlag(command *cobra.Command, word *string, name string, among []string, usage string) {
	command.Flags().Var(choice{word, among}, name, usage)
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(among, cobra.ShellCompDirectiveNoFileComp)) // it was defined just above
}

// duration is a flag that takes a length of time, written as in a workflow. The default is what length holds.
type duration struct {
	length *time.Duration
	orZero bool
}

func (d duration) Type() string { return "duration" }

func (d duration) String() string {
	if *d.length == 0 {
		return "" // so that the help gives no default
	}
	return d.length.String()
}

func (d duration) Set(text string) (err error) {
	const examples = "such as 90s, 2h or 30d"
	if *d.length, err = workflow.ParseDuration(text); err == nil {
		return nil
	} else if !d.orZero {
		return errors.New("expected a length of time above zero, " + examples)
	} else if n, err := strconv.ParseFloat(strings.TrimRight(text, "wdhms"), 64); err != nil || n != 0 {
		return errors.New("expected 0 or a length of time, " + examples)
	}
	return nil
}

// refuseUnknownCommands makes a mistyped command below the top a usage error too. Left to itself,
// cobra takes it for an argument, or prints help and succeeds.
func refuseUnknownCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch {
		case command.Name() == "help":
			command.Args = func(_ *cobra.Command, args []string) error {
				found, rest, _ := root.Find(args) // what it did not find is left in rest
				return unknownCommand(found, rest)
			}
		case command.HasSubCommands():
			if command.Args = unknownCommand; !command.Runnable() { // or its arguments are not checked
				command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
			}
		}
	}
}

func unknownCommand(parent *cobra.Command, args []string) error {
	var names []string
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() {
			names = append(names, command.Name())
		}
	}
	if len(args) == 0 || names == nil {
		return nil
	}
	return usagef("unknown command %q for %q; %s", args[0], parent.CommandPath(), diag.Suggestion(args[0], names))
}

// needs checks a command's arguments against their names. One in brackets may be left out, and
// one that ends in "..." may be repeated.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return usagef("missing %s", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && (len(names) == 0 || !strings.Contains(names[len(names)-1], "...")):
			return usagef("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// splitPair splits a flag's value of a form such as NAME=VALUE.
func splitPair(flag, form, pair string) (name, content string, err error) {
	name, content, ok := strings.Cut(pair, "=")
	if name = strings.TrimSpace(name); !ok || name == "" {
		return "", "", usagef("%s takes %s, not %q", flag, form, pair)
	}
	return name, content, nil
}

// checkExists says if a path that the user gave names nothing.
func checkExists(path string) error {
	_, err := os.Stat(path)
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot read %q: %w", path, fault.Err)
	}
	return err
}

var shellWord = regexp.MustCompile(`^[A-Za-z0-9_./:][A-Za-z0-9_./:=-]*$`)

// quote makes text one word of a command that we print for the user to copy.
func quote(text string) string {
	if shellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

var workflowEndings = []string{"yaml", "yml", "json"}

func completeWorkflows(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return workflowEndings, cobra.ShellCompDirectiveFilterFileExt
}

// completeRuns offers the runs that have one of the statuses, or all if none are given.
func completeRuns(statuses ...store.Status) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
		_ = withStore(func(s *store.Store) error { // completion has nowhere to report to
			runs, err := s.Runs()
			for _, run := range runs {
				if len(args) == 0 && (statuses == nil || slices.Contains(statuses, run.Status)) {
					ids = append(ids, fmt.Sprintf("%s\t%s", run.ID, run.Status))
				}
			}
			return err
		})
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
