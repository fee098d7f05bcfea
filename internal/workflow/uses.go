package workflow

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/library"
)

// AgentKeys returns the keys of an agent step, which a library's agent may have too.
func AgentKeys() []string {
	return slices.Concat(keysOf(reflect.TypeFor[Step]()), keysOf(reflect.TypeFor[Agent]()))
}

// library returns the reader of the program's library. Its Dir is empty if there is none.
func (l *loader) library() library.Reader {
	return library.Reader{Dir: l.bundle.Library, Source: pinnedSource{l}, Report: l.report, StepKeys: AgentKeys()}
}

// findLibrary looks upward from the workflow file, and then from the working directory.
func findLibrary(b *Bundle, chosen string) string {
	disk := library.Disk(b.Dir)
	if chosen != "" {
		if inner := filepath.Join(chosen, library.Folder); library.Is(disk, inner) {
			return inner
		}
		return filepath.Clean(chosen)
	}
	found := cmp.Or(library.Find(disk, filepath.Dir(b.Abs(b.Root))), library.Find(disk, b.Dir))
	if relative, err := filepath.Rel(b.Dir, found); found != "" && err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return found
}

// Assistant is the agent that "uses" always finds. A library's agent of that name takes its place.
const Assistant = "assistant"

const assistantInstructions = "You carry out one step of a team's process. Work only from what you are given, and say so where " +
	"something is missing. Answer with the result alone, briefly, in the language of the material."

// used returns the library's agent that a step names under "uses", or nil.
func (d *decoder) used(step *document.Node) *library.Agent {
	written := step.Get("uses")
	if written == nil || written.Kind != document.Scalar || written.Null() {
		return nil
	}
	name, reader := d.expand(written, revealSecrets).text, d.library()
	if agent, read := d.agents[name]; read {
		return agent
	}
	var names []string
	if reader.Dir != "" {
		names = reader.AgentNames()
	}
	switch {
	case slices.Contains(names, name):
		d.agents[name] = reader.Agent(name)
	case name == Assistant: // not kept, since it takes its place from the step
		return &library.Agent{Name: name, Node: &document.Node{Kind: document.Map, Pos: written.Pos}, Instructions: assistantInstructions, Tools: []library.Text{}}
	case strings.HasPrefix(name, "slot:"):
		d.report.Errorf(written.Pos, "unknown-agent", "%q is a template's slot, which has not been filled", name).
			Hintf(`"conductor init NAME --template ID" makes a workflow from a template`)
	case reader.Dir == "":
		d.report.Errorf(written.Pos, "unknown-agent", "there is no library to find the agent %q in", name).
			Hintf("write %s, here or in a folder above, or name a library with --source", filepath.Join(library.Folder, "agents", name+".yaml"))
	default:
		d.report.Errorf(written.Pos, "unknown-agent", "the library %s has no agent %q", reader.Dir, name).Suggest(name, names)
	}
	return d.agents[name]
}

// withDefaults returns a step with the keys of a library's agent that it does not set itself.
func withDefaults(step *document.Node, agent *library.Agent, models library.Models) *document.Node {
	at := agent.Node.Pos
	words := func(texts []library.Text) *document.Node {
		list := &document.Node{Kind: document.List, Pos: at}
		for _, text := range texts {
			list.Items = append(list.Items, &document.Node{Pos: text.Pos, Text: text.Value, Typed: text.Value})
		}
		return list
	}
	merged := *step
	merged.Entries = slices.Clone(step.Entries)
	add := func(key string, n *document.Node) {
		if n != nil && merged.Get(key) == nil {
			merged.Entries = append(merged.Entries, document.Entry{Key: key, Pos: n.Pos, Value: n})
		}
	}
	for _, entry := range agent.Step {
		add(entry.Key, entry.Value)
	}
	add("description", agent.Node.Get("description"))
	if model := models.Of(agent); model != "" {
		add("model", &document.Node{Pos: cmp.Or(agent.Model.Pos, at), Text: model, Typed: model})
	}
	if agent.Tools != nil {
		add("tools", words(agent.Tools))
	}
	if names, fixed := agent.SkillNames(); fixed && agent.Skills != nil {
		add("skills", words(names))
	}
	add("skills", agent.Skills)
	if own := step.Get("output"); len(agent.StatusCodes) == 0 || own != nil && own.Kind == document.Map && own.Entries == nil {
		return &merged // "output: {}" asks for plain text
	}
	// The status codes are the enum of output.status, beside whatever else is declared.
	var codes []library.Text
	for _, status := range agent.StatusCodes {
		if !slices.Contains(library.Values(codes), status.Code) {
			codes = append(codes, library.Text{Value: status.Code, Pos: status.Pos})
		}
	}
	add("output", &document.Node{Kind: document.Map, Pos: at})
	entry := &merged.Entries[slices.IndexFunc(merged.Entries, func(e document.Entry) bool { return e.Key == "output" })]
	if output := *entry.Value; output.Kind == document.Map && output.Get("status") == nil {
		output.Entries = append([]document.Entry{{Key: "status", Pos: at, Value: &document.Node{Kind: document.Map, Pos: at, Entries: []document.Entry{
			{Key: "type", Pos: at, Value: &document.Node{Pos: at, Text: "string", Typed: "string"}},
			{Key: "enum", Pos: at, Value: words(codes)},
		}}}}, output.Entries...)
		entry.Value = &output
	}
	return &merged
}

// checkLibrary reports a --source that is not there.
func (l *loader) checkLibrary(chosen string) {
	if _, err := os.Stat(l.bundle.Abs(chosen)); chosen != "" && err != nil {
		l.report.Errorf(diag.Pos{File: chosen}, "file", "there is no such library")
	}
}
