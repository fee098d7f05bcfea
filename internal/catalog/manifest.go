package catalog

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/document/edit"
	"github.com/conductor/conductor/internal/value"
	"github.com/conductor/conductor/internal/workflow"
)

// MarshalJSON writes the manifest, the workflow's "source", and that document as JSON under "graph".
func (t Template) MarshalJSON() ([]byte, error) {
	root, err := parse(t.Source)
	if err != nil {
		return nil, err
	}
	declared := Slots{}
	for _, kind := range Kinds {
		declared[kind] = append([]Slot{}, t.Slots[kind]...)
	}
	t.Slots = declared
	type manifest Template // without this method
	return json.Marshal(struct {
		manifest
		Graph  value.Box `json:"graph"`
		Source string    `json:"source"`
	}{manifest(t), value.Box{V: root.Value()}, t.Source})
}

// UnmarshalJSON reads a manifest with its "source", or else its "graph". It passes over other keys
// at the top, which a server may have added. [Template.Check] says whether the result is sound.
func (t *Template) UnmarshalJSON(data []byte) error { return t.decode(data, false, nil) }

// Decode is UnmarshalJSON for what a person has written, of which nothing may be dropped in silence.
// It refuses unknown keys other than those to be ignored, and a "graph" that its "source" contradicts.
func Decode(data []byte, ignored ...string) (t Template, err error) {
	err = t.decode(data, true, ignored)
	return t, err
}

// agree reports whether a source is a graph, whatever a client has made of the order of keys and the form of numbers.
func agree(source string, graph value.Value) bool {
	root, err := parse(source)
	if err != nil || root == nil {
		return true // Check says what is wrong with it
	}
	var a, b any
	return json.Unmarshal([]byte(value.JSON(root.Value())), &a) == nil && json.Unmarshal([]byte(value.JSON(graph)), &b) == nil && reflect.DeepEqual(a, b)
}

func (t *Template) decode(data []byte, strict bool, ignored []string) error {
	*t = Template{}
	r := reader{&diag.Report{}}
	if root := document.Parse(manifestFile, string(data), r.Report); root != nil {
		known := t.manifestKeys(r)
		known["source"], known["graph"] = r.word(&t.Source), func(document.Entry) {}
		root.Entries = slices.DeleteFunc(root.Entries, func(e document.Entry) bool {
			return known[e.Key] == nil && (!strict || slices.Contains(ignored, e.Key))
		})
		r.fields(root, "a template", known)
		switch graph := root.Get("graph"); {
		case graph == nil || graph.Null():
		case t.Source == "":
			t.Source = edit.YAML(graph.Value())
		case strict && !agree(t.Source, graph.Value()):
			r.Errorf(graph.Pos, "conflict", `"graph" and "source" are different workflows; send only the one that you have edited`)
		}
	}
	var faults []error
	for _, finding := range r.Findings() { // without their lines, each of which may be the whole text
		faults = append(faults, errors.New(finding.Message))
	}
	return errors.Join(faults...)
}

func parse(source string) (*document.Node, error) {
	var report diag.Report
	root := document.Parse(workflow.MainFile, source, &report)
	return root, report.Err()
}

// reader reads a manifest, from YAML or JSON.
type reader struct{ *diag.Report }

// keys says how to read each key of a map.
type keys map[string]func(document.Entry)

func (t *Template) manifestKeys(r reader) keys {
	return keys{
		"id": r.word(&t.ID), "defaultSlug": r.word(&t.DefaultSlug), "inputs": r.words(&t.Inputs),
		"name": r.text(&t.Name), "description": r.text(&t.Description), "useCase": r.text(&t.UseCase),
		"next": r.list(func(item document.Entry) {
			var advice Advice
			r.fields(item.Value, `an entry of "next"`, keys{"text": r.text(&advice.Text), "run": r.list(func(line document.Entry) {
				advice.Run = append(advice.Run, "")
				r.word(&advice.Run[len(advice.Run)-1])(line)
			})})
			t.Next = append(t.Next, advice)
		}),
		"slots": func(e document.Entry) {
			t.Slots = Slots{}
			kinds := keys{}
			for _, kind := range Kinds {
				kinds[string(kind)] = r.list(func(item document.Entry) { t.Slots[kind] = append(t.Slots[kind], r.slot(kind, item.Value)) })
			}
			r.fields(e.Value, `"slots"`, kinds)
		},
	}
}

func (r reader) slot(kind Kind, n *document.Node) (slot Slot) {
	known := keys{"key": r.word(&slot.Key), "label": r.text(&slot.Label), "description": r.text(&slot.Description)}
	if kind == Texts {
		known["type"] = r.word(&slot.Type)
		known["default"] = func(e document.Entry) {
			slot.Default = new(string)
			r.word(slot.Default)(e)
			if _, isNumber := value.Float(e.Value.Typed); isNumber && n.Get("type") == nil {
				slot.Type = Number
			}
		}
	}
	r.fields(n, "a slot", known)
	return slot
}

func (r reader) is(n *document.Node, kind document.Kind, what string) bool {
	if n.Kind != kind {
		r.Errorf(n.Pos, "type", "%s must be %s, not %s", what, [...]string{document.Scalar: "text", document.List: "a list", document.Map: "a map"}[kind], n.Describe())
	} else if n.File {
		r.Errorf(n.Pos, "yaml", "a manifest cannot use !file").Hintf("write the text out")
	}
	return n.Kind == kind
}

// fields reads a map. A key without a value counts as left out.
func (r reader) fields(n *document.Node, what string, known keys) {
	r.is(n, document.Map, what)
	for _, entry := range n.Entries {
		if read := known[entry.Key]; read == nil {
			r.Errorf(entry.Pos, "unknown-key", "unknown key %q in %s", entry.Key, what).Suggest(entry.Key, slices.Sorted(maps.Keys(known)))
		} else if !entry.Value.Null() {
			read(entry)
		}
	}
}

func (r reader) word(into *string) func(document.Entry) {
	return func(e document.Entry) {
		if r.is(e.Value, document.Scalar, value.JSON(e.Key)) && !e.Value.Null() {
			*into = e.Value.Text
		}
	}
}

func (r reader) words(into *map[string]string) func(document.Entry) {
	return func(e document.Entry) {
		r.is(e.Value, document.Map, value.JSON(e.Key))
		*into = map[string]string{}
		for _, entry := range e.Value.Entries {
			var word string
			r.word(&word)(entry)
			(*into)[entry.Key] = word
		}
	}
}

func (r reader) text(into *Text) func(document.Entry) {
	return func(e document.Entry) {
		if e.Value.Kind == document.Map {
			r.words((*map[string]string)(into))(e)
			return
		}
		var english string
		r.word(&english)(e)
		*into = Text{"en": english}
	}
}

func (r reader) list(read func(item document.Entry)) func(document.Entry) {
	return func(e document.Entry) {
		r.is(e.Value, document.List, value.JSON(e.Key))
		for _, item := range e.Value.Items {
			read(document.Entry{Key: e.Key, Pos: item.Pos, Value: item})
		}
	}
}
