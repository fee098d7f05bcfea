package compile

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/value"
)

func (im *importer) agents() {
	for _, file := range im.below(folderOf(im.at.agent), ".md") {
		head, body := im.markdown(file)
		if head == nil {
			continue
		}
		name := strings.TrimSuffix(strings.TrimSuffix(path.Base(file), ".md"), ".agent")
		if im.target != copilot { // there "name" is only for display
			name = cmp.Or(textOf(head, "name"), name)
		}
		name = nameFor(name)
		agent, native := object("name", name, "description", textOf(head, "description")), &value.Map{}
		switch models := words(head.Get("model")); {
		case len(models) == 0:
		case im.target == claude && library.Models(nil).IsTier(models[0]):
			agent.Set("model", models[0])
		default:
			if native.Set("model", models[0]); len(models) > 1 {
				im.notef(file, "only the first of its models is imported")
			}
		}
		shared, own := im.tools(file, head)
		agent = agent.With(object("tools", shared, "skills", words(head.Get("skills"))))
		if native = native.With(object("tools", own)).With(rest(head, "name", "description", "model", "tools", "skills")); native.Len() > 0 {
			agent.Set("platform", value.MapOf(im.target.name, native))
		}
		if im.give(file, "agent", name, "agents/"+name+".md", markdown(agent, body)) {
			im.noteName(file, head, name)
		}
	}
}

// tools returns an agent's tools for every CLI, which never permit more than its file does, and
// the file's own list if that cannot be told from them.
func (im *importer) tools(file string, head *document.Node) (shared, own []string) {
	listed, denied := words(head.Get("tools")), words(head.Get("disallowedTools"))
	if textOf(head, "permissionMode") == "plan" {
		denied = append(denied, "edit", "execute")
	}
	if slices.Contains(listed, "*") {
		listed = nil
	}
	if listed == nil && len(denied) == 0 {
		return nil, nil
	}
	granted := listed
	if listed == nil {
		granted, listed = library.PortableTools(), []string{"*"}
	}
	shared = portable(im.withoutDenied(file, im.finestNames(file, granted), denied))
	texts := []library.Text{}
	for _, name := range shared {
		texts = append(texts, library.Text{Value: name})
	}
	if compiled := (&compiler{lib: im.lib, report: &diag.Report{}}).use(im.target).tools(texts); slices.Equal(compiled, listed) {
		return shared, nil
	}
	return shared, listed
}

// finestNames spells the target's tools as Claude Code does, which tells the most of them apart.
func (im *importer) finestNames(file string, granted []string) (names []string) {
	for _, word := range granted {
		for _, tool := range library.ToolsNamed(word) {
			names = append(names, tool.Names["claude"][0])
		}
		if name := im.mcpTool(word); name != "" {
			names = append(names, name)
		} else if library.ToolsNamed(word) == nil {
			im.notef(file, "the other CLIs have no name for just the tool %q, so there the agent goes without", word)
		}
	}
	return names
}

// withoutDenied takes out each tool, and each server, of which a rule denies any part.
func (im *importer) withoutDenied(file string, names, rules []string) []string {
	for _, rule := range rules {
		word, _, narrow := strings.Cut(rule, "(")
		if narrow && slices.Contains(names, word) {
			im.notef(file, "the other CLIs cannot deny just %q, so there the agent goes without %q", rule, word)
		}
		for _, tool := range library.ToolsNamed(word) {
			names = without(names, tool.Names["claude"])
		}
		if server, _, ok := strings.Cut(im.mcpTool(word), "__"); ok {
			names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, server+"__") })
		}
	}
	return names
}

// portable puts a portable name in the place of the tools that it covers, where all are there.
func portable(names []string) []string {
	shared := []string{}
	for _, name := range names {
		if known := library.ToolsNamed(name); known != nil && covers(names, known[0].Portable) {
			name = known[0].Portable
		}
		if !slices.Contains(shared, name) {
			shared = append(shared, name)
		}
	}
	return shared
}

// mcpTool returns "SERVER__TOOL" for the target's name of a server's tool, or "".
func (im *importer) mcpTool(word string) string {
	switch rest, prefixed := strings.CutPrefix(word, "mcp_"); {
	case im.target == copilot:
		word = strings.Replace(word, "/", "__", 1)
	case im.target == gemini && prefixed:
		word = strings.Replace(rest, "_", "__", 1)
	}
	if server, tool, ok := (&library.Library{}).MCPTool(word); ok {
		return server + "__" + tool
	}
	return ""
}
