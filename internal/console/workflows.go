package console

import (
	"cmp"
	"html/template"
	"slices"
	"strconv"
	"strings"

	"github.com/conductor/conductor/internal/graph"
	"github.com/conductor/conductor/internal/schema"
	"github.com/conductor/conductor/internal/service"
	"github.com/conductor/conductor/internal/value"
)

func (c *Console) workflowRoutes() {
	c.handle("GET ", (*visit).home)
	c.handle("GET /workflows", (*visit).workflows)
	c.handle("GET /workflows/{slug}", func(v *visit) error { return v.workflowPage(false) })
	c.handle("POST /workflows/{slug}", func(v *visit) error { return v.workflowPage(true) })
	c.manage("POST /workflows/{slug}/enabled", (*visit).setEnabled)
	c.manage("POST /workflows/{slug}/delete", (*visit).deleteWorkflow)
}

func (v *visit) home() error {
	if v.user.Admin {
		return v.workflows()
	}
	return v.redirect(Root + "/inbox")
}

func (v *visit) workflows() (err error) {
	var data struct {
		Gallery   []templateCard
		Workflows []service.Workflow
	}
	if data.Workflows, err = v.service.Workflows(v.user); err == nil && v.user.Admin {
		data.Gallery, err = v.gallery()
	}
	if err != nil {
		return err
	}
	return v.render("workflows", data)
}

// field is a labelled control of a form.
type field struct {
	Name, Label, Help, Value, Error string
	Control                         string // "select", "number", "area" or "code"; by default a line of text
	Choices                         []choice
	Required                        bool
}

type choice struct{ Value, Label string }

func hasChoice(choices []choice, wanted string) bool {
	return slices.ContainsFunc(choices, func(c choice) bool { return c.Value == wanted })
}

type workflowData struct {
	service.Definition
	Graph    template.HTML
	Versions []service.Version
	Runs     []service.Run
	Fields   []field
	Problem  string
}

// workflowPage shows a workflow. With start it first tries to start a run from the page's form.
func (v *visit) workflowPage(start bool) error {
	slug := v.r.PathValue("slug")
	version, _ := strconv.Atoi(v.form("version")) // the newest, unless it is a number
	definition, err := v.service.Workflow(v.user, slug, version)
	if err != nil {
		return err
	}
	data := workflowData{Definition: definition, Fields: v.inputFields(definition.Inputs)}
	if start {
		if payload, good := v.readInputs(definition.Inputs, data.Fields); good {
			run, err := v.service.Start(v.user, slug, payload, "")
			if err == nil {
				return v.redirect(runPath(run.ID))
			} else if data.Problem, err = v.problem(err); err != nil {
				return err
			}
		}
	}
	if definition.Program != nil {
		data.Graph = v.draw(graph.New(definition.Program))
	}
	recent, err := v.service.Runs(v.user, service.RunFilter{Workflow: slug, Published: true, Limit: 6})
	if data.Runs = recent.Runs; err == nil && v.user.Admin {
		data.Versions, err = v.service.Versions(v.user, slug)
	}
	if err != nil {
		return err
	}
	return v.render("workflow", data)
}

// inputFields has a field for each input, or one for JSON if the workflow declares none.
func (v *visit) inputFields(inputs *schema.Field) (fields []field) {
	if len(inputs.Names()) == 0 {
		return []field{{Name: "inputs", Label: v.t("workflow.inputs"), Help: v.t("workflow.undeclared"), Control: "code"}}
	}
	for _, input := range inputs.Properties {
		_, optional := input.Default()
		f := field{Name: "input." + input.Name, Label: sentence(input.Name), Required: !optional, Control: "area"}
		f.Help, _ = input.Keyword("description").(string)
		if fallback := input.Keyword("default"); fallback != nil {
			f.Value = typed(fallback)
		}
		allowed, _ := input.Keyword("enum").([]value.Value)
		for _, each := range allowed {
			f.Choices = append(f.Choices, choice{typed(each), typed(each)})
		}
		switch kind := input.Type(); {
		case f.Choices != nil:
			f.Control = "select"
		case kind == "boolean":
			f.Control, f.Choices = "select", []choice{{"true", v.t("common.yes")}, {"false", v.t("common.no")}}
		case kind == "number" || kind == "integer":
			f.Control = "number"
		case kind == "array" || kind == "object":
			f.Control, f.Help = "code", strings.TrimSpace(f.Help+" (JSON)")
		}
		fields = append(fields, f)
	}
	return fields
}

// typed returns a value as one would type it.
func typed(v value.Value) string {
	if text, isText := v.(string); isText {
		return text
	}
	return value.JSON(v)
}

// sentence makes a label of a name such as due_date.
func sentence(name string) string {
	letters := []rune(strings.ReplaceAll(cmp.Or(name, " "), "_", " "))
	return strings.ToUpper(string(letters[:1])) + string(letters[1:])
}

// readInputs converts what was typed into the fields, and notes there what is wrong with it.
func (v *visit) readInputs(inputs *schema.Field, fields []field) (payload *value.Map, good bool) {
	payload = &value.Map{}
	for i := range fields {
		f := &fields[i]
		input := cmp.Or(inputs.Property(strings.TrimPrefix(f.Name, "input.")), &schema.Field{Types: []string{"object"}})
		if f.Value = v.form(f.Name); f.Value == "" {
			if f.Required {
				f.Error = v.t("common.required")
			}
			continue
		}
		switch given, err := input.Convert(f.Value); {
		case err != nil:
			f.Error = err.Error()
		case input.Name == "":
			payload = given.(*value.Map)
		default:
			f.Error = strings.ReplaceAll(strings.Join(input.Check(input.Name, given), "; "), strconv.Quote(input.Name)+": ", "")
			payload.Set(input.Name, given)
		}
	}
	return payload, !slices.ContainsFunc(fields, func(f field) bool { return f.Error != "" })
}

func (v *visit) setEnabled() error {
	changed, err := v.service.SetEnabled(v.user, v.r.PathValue("slug"), v.form("enabled") == "true")
	if err != nil {
		return err
	} else if changed.Enabled {
		return v.done(v.here(), "workflow.now_enabled")
	}
	return v.done(v.here(), "workflow.now_disabled")
}

func (v *visit) deleteWorkflow() error {
	if err := v.service.DeleteWorkflow(v.user, v.r.PathValue("slug")); err != nil {
		return err
	}
	return v.done(Root, "workflow.deleted")
}
