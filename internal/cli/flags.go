package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/store"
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

func suggestFlag(command *cobra.Command, err error) error {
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

func splitPair(flag, pair string) (name, content string, err error) {
	name, content, ok := strings.Cut(pair, "=")
	if name = strings.TrimSpace(name); !ok || name == "" {
		return "", "", usagef("%s takes NAME=VALUE, not %q", flag, pair)
	}
	return name, content, nil
}

var shellWord = regexp.MustCompile(`^[A-Za-z0-9_./:][A-Za-z0-9_./:=-]*$`)

// quote makes text one word of a command that we print for the user to copy.
func quote(text string) string {
	if shellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func completeWorkflows(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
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
