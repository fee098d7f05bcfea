package compile

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/value"
)

func words(n *document.Node) []string {
	return library.Values(library.Reader{Source: memory{}, Report: &diag.Report{}}.Words(n, ""))
}

// textOf returns a key's text as written.
func textOf(head *document.Node, key string) string {
	if n := head.Get(key); n != nil && !n.Null() {
		return n.Text
	}
	return ""
}

// rest returns front matter without some keys.
func rest(head *document.Node, keys ...string) *value.Map {
	m := &value.Map{}
	for _, entry := range head.Entries {
		if !slices.Contains(keys, entry.Key) {
			m.Set(entry.Key, entry.Value.Value())
		}
	}
	return m
}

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
		if shown := textOf(head, "name"); im.target == copilot && shown != "" && shown != name {
			im.notef(file, "its display name %q is not imported: every CLI will know it as %q", shown, name)
		}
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
		im.give(file, "agent", name, "agents/"+name+".md", markdown(agent, body))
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
	var names []string // as Claude Code has them, which are the finest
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
	for _, rule := range denied {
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
	shared = []string{}
	var texts []library.Text
	for _, name := range names {
		if known := library.ToolsNamed(name); known != nil && covers(names, known[0].Portable) {
			name = known[0].Portable
		}
		if !slices.Contains(shared, name) {
			shared, texts = append(shared, name), append(texts, library.Text{Value: name})
		}
	}
	compiled := (&compiler{lib: im.lib, report: &diag.Report{}}).use(im.target).tools(append([]library.Text{}, texts...))
	if slices.Equal(compiled, listed) {
		return shared, nil
	}
	return shared, listed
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

func (im *importer) skills() {
	root := folderOf(im.at.skill)
	for _, folder := range im.disk.List(root) {
		dir := path.Join(root, folder)
		file := path.Join(dir, library.SkillFile)
		if !slices.Contains(im.below(dir, library.SkillFile), file) {
			continue
		}
		head, body := im.markdown(file)
		if head == nil {
			continue
		}
		name := nameFor(cmp.Or(textOf(head, "name"), path.Base(dir)))
		if name != path.Base(dir) && len(im.disk.List(dir)) > 1 {
			im.notef(file, "left as it is, not imported: its name would move it to %q and break the paths to its other files; give the skill and its folder the same name", path.Join(root, name))
			continue
		}
		description := object("description", textOf(head, "description"))
		others := without(library.Reader{Source: im.disk, Report: &diag.Report{}}.Below(dir), []string{library.SkillFile})
		to, front := "skills/"+name+"/"+library.SkillFile, object("name", name).With(description).With(rest(head, "name", "description"))
		if textOf(head, commandMark) == "true" && len(others) == 0 && body != "" {
			to, front = "commands/"+name+".md", description.With(rest(head, "name", "description", commandMark))
		}
		if !im.give(file, "skill", name, to, markdown(front, body)) {
			continue
		}
		if name != path.Base(dir) {
			im.notef(file, "the next compile moves it to %q, after its name", path.Join(root, name))
		}
		im.noteLocalFiles(dir, others)
		for _, other := range others {
			part, err := copyOf(im.disk.Abs(path.Join(dir, other)), im.disk.Abs(dir), im.tree.Root)
			if err != nil {
				im.notef(path.Join(dir, other), "not imported: %v", err)
				continue
			}
			part.Path = path.Join(library.Folder, "skills", name, other)
			im.copies = append(im.copies, part)
			im.adopt(path.Join(dir, other))
		}
	}
}

// noteLocalFiles reports what a skill may need and a library never holds.
func (im *importer) noteLocalFiles(dir string, files []string) {
	folders := []string{dir}
	for _, file := range files {
		for folder := path.Dir(file); folder != "."; folder = path.Dir(folder) {
			folders = append(folders, path.Join(dir, folder))
		}
	}
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		for _, name := range im.disk.List(folder) {
			if slices.Contains([]string{".env", ".venv/", "node_modules/"}, name) {
				im.notef(path.Join(folder, name), "left as it is, not imported: the other CLIs' copies of the skill go without it")
			}
		}
	}
}

func (im *importer) commands() {
	folders := map[*target][2]string{claude: {".claude/commands", ".md"}, copilot: {".github/prompts", ".prompt.md"}, gemini: {".gemini/commands", ".toml"}}
	dir, suffix := folders[im.target][0], folders[im.target][1]
	for _, file := range im.below(dir, suffix) {
		name := strings.TrimSuffix(strings.TrimPrefix(file, dir+"/"), suffix)
		switch im.target {
		case copilot:
			im.notef(file, "not imported: only VS Code reads prompt files; to share it, copy it to %s/commands/%s.md", library.Folder, name)
		case claude:
			if head, body := im.markdown(file); head != nil {
				if shown := textOf(head, "name"); shown != "" && shown != name {
					im.notef(file, "its name %q is not imported: a command is named after its file, as %q", shown, name)
				}
				im.give(file, "skill", name, "commands/"+name+".md", markdown(rest(head, "name"), body))
			}
		default:
			var command commandTOML
			var all map[string]any
			text, err := im.source.ReadFile(file)
			if err == nil {
				err = cmp.Or(toml.Unmarshal([]byte(text), &command), toml.Unmarshal([]byte(text), &all))
			}
			if err != nil {
				im.notef(file, "not imported: %v", err)
				continue
			}
			for _, key := range slices.Sorted(maps.Keys(all)) {
				if !strings.EqualFold(key, "description") && !strings.EqualFold(key, "prompt") {
					im.notef(file, `its key %q is not imported: Gemini reads only "description" and "prompt"`, key)
				}
			}
			body := tomlShell().ReplaceAllString(strings.ReplaceAll(command.Prompt, "{{args}}", "$ARGUMENTS"), "!`$1`")
			im.give(file, "skill", name, "commands/"+name+".md", markdown(object("description", command.Description), library.Tidy(body)))
		}
	}
}

// mainInstructions imports a file that every session reads, as a layer of that name.
func (im *importer) mainInstructions(file, name string) {
	text, err := im.source.ReadFile(file)
	whole, _ := im.disk.ReadFile(file)
	switch body := library.Tidy(im.tree.WithoutMarkers(text)); {
	case err != nil && slices.Contains(im.disk.List(path.Dir(file)), path.Base(file)):
		im.notef(file, "not imported: %v", err)
	case body == "" || sameFile(im.tree.Root, file, agentsFile): // AGENTS.md serves every CLI from where it is
	case text != whole:
		im.notef(file, "not imported: it has a generated block already; move the rest to %s/instructions", library.Folder)
	case im.target == claude && im.tiedToFolder(file, body):
	case slices.ContainsFunc(im.lib.Instructions, func(layer *library.Instruction) bool { return layer.Body == body }):
		im.adopt(file)
	default:
		im.give(file, "layer", name, "instructions/"+name+".md", markdown(&value.Map{}, body))
	}
}

var fileImport = lazyRegexp(`(?:^|\s)@([\w.][\w./-]*\w)`)

// tiedToFolder reports Claude Code's instructions with an "@PATH" that would lead nowhere from the
// main file.
func (im *importer) tiedToFolder(file, body string) bool {
	for _, match := range fileImport().FindAllStringSubmatch(body, -1) {
		if _, err := os.Stat(im.disk.Abs(path.Join(path.Dir(file), match[1]))); err == nil && file != im.at.instructions {
			im.notef(file, "left as it is, not imported: %q is a path from its folder, and would break in %s", "@"+match[1], im.at.instructions)
			return true
		}
	}
	return false
}

func (im *importer) instructions() {
	im.mainInstructions(im.at.instructions, "00-"+im.target.name)
	if second := ".claude/CLAUDE.md"; im.target == claude && !sameFile(im.tree.Root, second, im.at.instructions) {
		im.mainInstructions(second, "01-claude")
	}
	if im.at.layer == "" {
		return
	}
	dir := folderOf(im.at.layer)
	suffix := strings.TrimPrefix(im.at.layer, dir+"/%s")
	for _, file := range without(im.below(dir, suffix), []string{agentsRule}) {
		if head, body := im.markdown(file); head != nil {
			paths := words(cmp.Or(head.Get("paths"), head.Get("applyTo")))
			if len(paths) == 0 || slices.Contains(paths, "**") {
				paths = nil
			}
			if paths == nil && im.target == claude && im.tiedToFolder(file, body) {
				continue
			}
			name := nameFor(strings.TrimSuffix(strings.TrimPrefix(file, dir+"/"), suffix))
			im.give(file, "layer", name, "instructions/"+name+".md", markdown(rest(head, "paths", "applyTo", "name").With(object("paths", paths)), body))
		}
	}
}
