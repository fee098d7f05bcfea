package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/effect"
	"github.com/conductor/conductor/internal/proc"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/provider/backend"
	"github.com/conductor/conductor/internal/secret"
	"github.com/conductor/conductor/internal/setup"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/terminal"
	"github.com/conductor/conductor/internal/tool"
	"github.com/conductor/conductor/internal/tracing"
	"github.com/conductor/conductor/internal/workflow"
)

func (a *app) doctorCommands() []*cobra.Command {
	var asJSON bool
	var choices runOptions
	limit := 15 * time.Second
	command := &cobra.Command{
		Use: "doctor [FILE]", Short: "Say which backends, logins and tools work here, and how to mend the rest",
		Long: "Say which backends, logins and tools work on this machine, and how to mend the rest.\nIt makes no paid call.\n\n" +
			"With FILE it also checks that workflow's providers and script commands, and starts its\nMCP servers. It exits 1 if the state folder is unusable, or the workflow cannot run here.",
		Args: needs("[FILE]"), ValidArgsFunction: completeWorkflows,
		RunE: func(command *cobra.Command, paths []string) error {
			choices.fromEnvironment()
			if _, known := provider.Lookup(choices.provider); choices.provider != "" && !known {
				return fmt.Errorf("unknown provider %q; %s", choices.provider, diag.Suggestion(choices.provider, provider.Names()))
			}
			d := newDoctor(command.Context(), limit)
			defer d.close()
			d.machine()
			for _, path := range paths {
				d.workflow(a, path, effect.Choices{Provider: choices.provider, Model: choices.model})
			}
			healthy := d.examine()
			if command.Context().Err() != nil {
				return exit(exitInterrupted)
			}
			err := a.showChecks(d.checks, healthy, paths, asJSON)
			if err == nil && !healthy {
				err = exit(exitFailed)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.BoolVar(&asJSON, "json", false, "print the checks as JSON")
	flags.StringVarP(&choices.provider, "provider", "p", "", "check FILE as if every agent ran on the backend `NAME`")
	flags.StringVar(&choices.model, "model", "", "check FILE as if every agent ran on the model `NAME`")
	flags.Var(duration{length: &limit}, "timeout", "give the checks `TIME` to answer")
	a.sourceFlag(command)
	return []*cobra.Command{command}
}

// doctor gathers checks, and then makes them all at once.
type doctor struct {
	ctx     context.Context
	close   func()
	limit   time.Duration
	env     []string
	tools   *tool.Box
	mark    secret.Mark
	secrets *secret.Keeper

	checks   []*checkup
	backends map[string]probe // by provider object, so that a CLI starts once
}

// A probe says what it found, or what is wrong and how to mend it.
type probe = func() (string, error)

// checkup is one line of the report.
type checkup struct {
	Scope  string `json:"scope"` // machine or workflow
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Needed bool   `json:"needed"` // if it is not OK, the exit code is 1
	Detail string `json:"detail"`

	probe probe
}

func newDoctor(ctx context.Context, limit time.Duration) *doctor {
	family := proc.NewFamily(rand.Text())
	d := &doctor{limit: limit, env: family.Environ(os.Environ()), mark: secret.NewMark(), backends: map[string]probe{}}
	d.secrets = effect.Secrets(&workflow.Bundle{Mark: d.mark}, d.env, nil)
	ctx, cancel := context.WithTimeout(proc.WithFamily(ctx, family), limit)
	d.ctx, d.tools = ctx, tool.NewBox(ctx, func() []string { return d.env }, "")
	d.close = func() {
		_ = d.tools.Close() // the report stands, whatever a child made of being ended
		cancel()
		_ = family.Close()
	}
	return d
}

func (d *doctor) machine() {
	add := func(name string, needed bool, p probe) {
		d.checks = append(d.checks, &checkup{Scope: "machine", Name: name, Needed: needed, probe: p})
	}
	add("state folder", true, checkState)
	for _, name := range []string{"copilot", "claude-code", "claude", "openai", "ollama", "litellm"} {
		add(name, false, d.backend(provider.Config{Name: name}))
	}
	add("web_search", false, func() (string, error) { return d.tools.CheckSearch(d.ctx) })
	add("tracing", false, d.checkTracing)
	add("coding CLI", false, checkInside)
}

func checkInside() (string, error) {
	if found := setup.Inside(os.Getenv); found != nil {
		return "running inside " + strings.Join(found, " and "), nil
	}
	return "not running inside one", nil
}

func checkState() (string, error) {
	dir, err := home()
	if err != nil {
		return "", err
	}
	err = withStore(func(*store.Store) error {
		// An existing store opens for reading in a folder that takes no more.
		file, err := os.CreateTemp(dir, "doctor-")
		if err != nil {
			return fmt.Errorf("%w; set CONDUCTOR_HOME to a folder that you can write to", err)
		}
		return errors.Join(file.Close(), os.Remove(file.Name()))
	})
	return dir, err
}

func (d *doctor) backend(config provider.Config) probe {
	asked := config.Name
	if config.Name = backend.Pick(config, d.env); config.Name == "mock" {
		return func() (string, error) { return "placeholders, with no model", nil }
	}
	id, _ := json.Marshal(config) // plain data
	if d.backends[string(id)] == nil {
		d.backends[string(id)] = sync.OnceValues(func() (string, error) {
			resolved, err := secret.Resolve(d.secrets, config)
			if err != nil {
				return "", err
			}
			return backend.Check(d.ctx, resolved, d.env)
		})
	}
	picked := d.backends[string(id)]
	if asked != "claude" || config.Name == asked {
		return picked
	}
	return func() (string, error) {
		const why = "ANTHROPIC_API_KEY is not set, so this means claude-code"
		found, err := picked()
		if err != nil {
			return "", fmt.Errorf("%s: %w", why, err)
		}
		return why + ": " + found, nil
	}
}

func (d *doctor) checkTracing() (string, error) {
	settings, err := tracing.FromEnvironment()
	switch {
	case err != nil:
		return "", err
	case settings == nil:
		return "", errors.New("off; OTEL_EXPORTER_OTLP_ENDPOINT turns it on, unless OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER says no")
	}
	found := fmt.Sprintf("the collector at %s takes %s", settings.Host, settings.Protocol)
	if settings.Content {
		found += "; prompts and outputs are exported"
	}
	return found, settings.Check(d.ctx)
}

// examine makes the checks, and reports whether all that is needed works.
func (d *doctor) examine() (healthy bool) {
	var all sync.WaitGroup
	for _, c := range d.checks {
		all.Go(func() {
			found, err := c.probe()
			if errors.Is(err, context.DeadlineExceeded) {
				found = fmt.Sprintf("no answer in %s; if it is only slow, raise --timeout", d.limit)
			} else if err != nil {
				found = err.Error()
			}
			shown := func(text string) string { return d.mark.Show(d.secrets.Redact(text)) }
			c.OK, c.Name, c.Detail = err == nil, shown(c.Name), shown(found)
		})
	}
	all.Wait()
	for _, c := range d.checks {
		if c.Needed && !c.OK {
			return false
		}
	}
	return true
}

func (a *app) showChecks(checks []*checkup, healthy bool, paths []string, asJSON bool) error {
	if asJSON {
		return a.printJSON(struct {
			OK      bool       `json:"ok"`
			Version string     `json:"version"`
			Checks  []*checkup `json:"checks"`
		}{healthy, version(), checks})
	}
	a.printf("This machine, with conductor %s\n%s", version(), checkLines(checks, "machine"))
	for _, path := range paths {
		verdict := "can run here"
		if !healthy {
			verdict = "cannot run here"
		}
		a.printf("\n%s %s\n%s", path, verdict, checkLines(checks, "workflow"))
	}
	return nil
}

// checkLines lays out the checks of one scope. The further lines of a detail keep their own
// spacing, since one may put a caret below another.
func checkLines(checks []*checkup, scope string) string {
	checks = slices.DeleteFunc(slices.Clone(checks), func(c *checkup) bool { return c.Scope != scope })
	width := 0
	for _, c := range checks {
		width = max(width, len(c.Name))
	}
	var text strings.Builder
	for _, c := range checks {
		mark := "no"
		if c.OK {
			mark = "ok"
		} else if c.Needed {
			mark = "FAIL"
		}
		lead := fmt.Sprintf("  %-4s  %-*s  ", mark, width, terminal.Line(c.Name))
		text.WriteString(lead + strings.ReplaceAll(strings.TrimSpace(c.Detail), "\n", "\n"+strings.Repeat(" ", width+10)) + "\n")
	}
	return text.String()
}
