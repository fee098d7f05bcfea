package console

// The designer is at GET /conductor/designer, for a new workflow or ?workflow=SLUG. A template's form
// also opens it. Nothing is stored until it publishes.
//
// The YAML source is the only state, and the page holds it. It posts the source with what the user
// did, and gets back the new source with everything that is shown of it.

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/graph"
	"github.com/conductor/conductor/internal/service"
	"github.com/conductor/conductor/internal/workflow"
)

const (
	blankWorkflow = "workflow:\n  name: new-workflow\n"
	mostFindings  = 200
)

func (c *Console) designerRoutes() {
	c.manage("GET /designer", (*visit).designerPage)
	c.manage("POST /designer/edit", (*visit).designerEdit)
	c.manage("POST /designer/publish", (*visit).designerPublish)
	c.manage("POST /designer/slots", (*visit).designerSlots)
	c.manage("POST /designer/template", (*visit).designerTemplate)
}

// design is a workflow on its way to being published.
type design struct {
	Source  string          `json:"source"`
	Slug    string          `json:"slug"`
	Name    string          `json:"name"`
	Enable  *bool           `json:"enable"`
	BasedOn int             `json:"basedOn"` // the version that was opened; 0 for a new workflow
	Origin  *service.Origin `json:"origin"`
}

func (v *visit) designerPage() error {
	slug := v.form("workflow")
	if slug == "" {
		return v.showDesigner(design{Source: blankWorkflow})
	}
	d, err := v.service.Workflow(v.user, slug, 0)
	if err != nil {
		return err
	}
	return v.showDesigner(design{Source: d.Source, Slug: slug, Name: d.Workflow.Name, Enable: &d.Workflow.Enabled, BasedOn: d.Workflow.Version})
}

func (v *visit) showDesigner(d design) error {
	d.Source = strings.ReplaceAll(d.Source, "\r\n", "\n") // as a textarea would
	opened, err := json.Marshal(d)
	if err != nil {
		return err
	}
	types, _ := stepTypes()
	return v.render("designer", struct {
		Design design
		JSON   string
		Types  []string
	}{d, string(opened), types})
}

// designView is all that the page shows of a source.
type designView struct {
	Source    string `json:"source"`
	Selected  string `json:"selected"`
	Focus     string `json:"focus"`
	Objection string `json:"objection"` // why the source is as it was

	Readable  bool              `json:"readable"`
	Name      string            `json:"name"`
	Scheduled bool              `json:"scheduled"`
	Lines     map[string]int    `json:"lines"` // where each step starts
	Graph     string            `json:"graph"`
	Nodes     map[string]string `json:"nodes"` // the step that each node of the graph stands for, by id
	Findings  []designFinding   `json:"findings"`
	Inspector string            `json:"inspector"`
}

type designFinding struct {
	diag.Finding
	Step    string `json:"step"`
	Outside bool   `json:"outside"` // in a file of the library
}

// designRequest is what the page holds, and what the user did to it, if anything.
type designRequest struct {
	Source    string     `json:"source"`
	Selected  string     `json:"selected"`
	Shown     []string   `json:"shown"`
	Amendment *amendment `json:"amendment"`
}

func (v *visit) designerEdit() error {
	var request designRequest
	if err := v.readJSON(&request); err != nil {
		return err
	}
	view, err := v.designView(request)
	if err != nil {
		return err
	}
	return v.json(view)
}

func (v *visit) designView(request designRequest) (designView, error) {
	view := designView{Source: request.Source, Selected: request.Selected, Lines: map[string]int{}, Findings: []designFinding{}}
	var k *sketch
	if len(request.Source) <= service.MaxSource { // or the checker says that it is too large
		k = readSketch(request.Source)
	}
	if request.Amendment != nil {
		k = v.amend(k, *request.Amendment, &view)
	}
	checked, err := v.service.Check(v.user, view.Source)
	if err != nil {
		return view, err
	}
	problems := checked.Problems[:min(len(checked.Problems), mostFindings)]
	for _, p := range problems {
		view.Findings = append(view.Findings, designFinding{p.Finding, stepOfProblem(p), p.File != service.SourceName})
	}
	var shown *inspection
	view.Readable = k != nil && checked.Program != nil
	if view.Readable {
		catalogs, err := v.service.Catalogs(v.user)
		if err != nil {
			return view, err
		}
		if len(k.steps) == 0 { // which the empty canvas says more kindly
			problems = nil
		}
		in := &inspector{sketch: k, language: v.language, catalogs: catalogs, shown: request.Shown}
		shown = new(in.inspect(view.Selected, problems))
		view.Selected = shown.Step
		view.describe(k, checked.Program, v.language)
	}
	view.Inspector, err = v.execute("designer", "inspector", shown)
	return view, err
}

// amend makes all of a change or none of it.
func (v *visit) amend(k *sketch, m amendment, view *designView) *sketch {
	if k == nil {
		view.Objection = v.t("designer.unreadable.lead")
		return nil
	}
	a := &amender{sketch: k, language: v.language, selected: view.Selected}
	a.apply(m)
	if worded, is := errors.AsType[objection](a.err); is {
		view.Objection = string(worded)
	} else if a.err != nil {
		view.Objection = v.t("designer.uneditable", "reason", a.err)
	} else {
		view.Source, view.Selected, view.Focus, k = a.source, a.selected, a.focus, a.sketch
	}
	return k
}

func (view *designView) describe(k *sketch, program *workflow.Program, l language) {
	w := program.Root()
	view.Name = k.root.get("workflow/name").text()
	view.Scheduled = slices.ContainsFunc(w.Triggers, func(t workflow.Trigger) bool { return t.Cron.Value != "" })
	for _, step := range k.steps {
		view.Lines[step.stepName()] = step.node.Pos.Line
	}
	g := graph.New(program)
	g.Translate(l.graphWord)
	view.Nodes = map[string]string{}
	for _, node := range g.Nodes {
		if node.Type == graph.Start || node.Type == graph.End {
			continue
		}
		view.Nodes[node.ID] = node.Name
		for _, member := range node.Members {
			name := member.Name
			if node.Type == "crew" { // whose members are tasks, with their roles as the detail
				name = member.Detail
			}
			if node.Type != "for_each" { // whose member is part of its own form
				view.Nodes[member.ID] = name
			}
		}
	}
	view.Graph, _ = g.SVG() // the page says so if it is too large to draw
}
