package cli

import (
	"cmp"
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/check"
	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/graph"
	"github.com/conductor/conductor/internal/local"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/workflow"
)

var graphFormats = []string{"mermaid", "dot", "svg"}

func (a *app) graphCommand() *cobra.Command {
	var format, run, output string
	command := &cobra.Command{
		Use: "graph [FILE]", Short: "Draw a workflow, or the path that a run took",
		Example: "  conductor graph review.yaml\n  conductor graph review.yaml -o review.svg\n  conductor graph --run r1 --format dot",
		Args:    needs("[FILE]"), ValidArgsFunction: completeWorkflows,
		RunE: func(_ *cobra.Command, args []string) error {
			path := append(args, "")[0]
			format = cmp.Or(format, map[string]string{".svg": "svg", ".dot": "dot", ".gv": "dot"}[strings.ToLower(filepath.Ext(output))], "mermaid")
			switch {
			case path == "" && run == "":
				return usagef("missing FILE, or --run RUN")
			case slices.Contains([]string{".yaml", ".yml", ".png", ".pdf"}, strings.ToLower(filepath.Ext(output))):
				return usagef("a graph is written as %s, not as %q", diag.Or(graphFormats), filepath.Ext(output))
			}
			g, err := a.graphOf(path, run)
			if err != nil {
				return err
			}
			return a.draw(g, format, output)
		},
	}
	flags := command.Flags()
	choiceFlag(command, &format, "format", graphFormats, "write `FORMAT`: mermaid, dot or svg (default: by the ending of --output, else mermaid)")
	flags.StringVar(&run, "run", "", "mark the path that `RUN` took, in the workflow as that run had it")
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`, not to stdout")
	a.sourceFlag(command)
	_ = command.RegisterFlagCompletionFunc("run", completeRuns()) // it was defined just above
	return command
}

func (a *app) graphOf(path, id string) (g *graph.Graph, err error) {
	if id == "" {
		var report diag.Report
		program := a.load(path, check.Options{Scripted: true}, &report) // a picture needs no credentials
		if report.Failed() {
			return nil, &report
		}
		return graph.New(program), nil
	}
	err = withStore(func(s *store.Store) error {
		run, err := s.Run(id)
		if err != nil {
			return err
		}
		if file, _ := filepath.Abs(path); path != "" && file != run.File && filepath.Join(file, workflow.MainFile) != run.File {
			a.warnf("run %q is of %s, so that is what is drawn", id, run.File)
		}
		g, err = graphOfRun(s, run)
		return err
	})
	return g, err
}

func graphOfRun(s *store.Store, run store.Run) (*graph.Graph, error) {
	spec, _, err := local.Stored(s, run)
	if err != nil {
		return nil, err
	}
	var findings diag.Report
	program := spec.Bundle.Load(&findings)
	if findings.Failed() {
		return nil, &findings
	}
	report, err := local.Describe(s, run)
	if err != nil {
		return nil, err
	}
	g := graph.New(program)
	g.Traced = true
	for _, step := range report.Steps {
		switch path := engine.ParsePath(step.Key); len(path) {
		case 1:
			g.MarkStep(step.Name, string(step.Status))
		case 2:
			g.MarkMember(path[0].Name, path[0].Item, step.Name, string(step.Status))
		}
	}
	return g, s.Entries(run, store.Filter{Only: store.Event}, func(entry store.Entry) error {
		var event engine.Event
		err := json.Unmarshal(entry.Data, &event)
		if event.Type == engine.Routed && event.Parent == "" && !entry.Superseded {
			g.MarkRoute(event.Name, event.To, event.Error != nil)
		}
		return err
	})
}

func (a *app) draw(g *graph.Graph, format, output string) (err error) {
	var text string
	switch format {
	case "svg":
		text, err = g.SVG()
	case "dot":
		text = g.DOT()
	default:
		text = g.Mermaid()
	}
	switch {
	case err != nil:
	case output == "" || output == "-":
		_, err = io.WriteString(a.out, text)
	default:
		err = writeFile(output, text, true)
	}
	return err
}
