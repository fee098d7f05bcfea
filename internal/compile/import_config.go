package compile

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/document/edit"
	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/value"
)

// configuration imports what the CLI keeps in JSON.
func (im *importer) configuration() error {
	hooks, servers, own := &value.Map{}, &value.Map{}, &value.Map{}
	settings := im.json(im.at.settings)
	for key, v := range settings.All() {
		has := slices.ContainsFunc(im.lib.Settings.Native[im.target.name], func(e document.Entry) bool { return e.Key == key })
		if key == "hooks" || key == "mcpServers" {
			continue
		}
		for leaf, leafValue := range leaves([]string{key}, v) {
			if has && value.JSON(leafValue) != "[]" {
				im.notef(im.at.settings, "%q is not imported: the library already sets it", key)
			} else if !has {
				own.Set(key, v)
				im.adopt(im.at.settings, leaf...)
				im.warnOfSecret(im.at.settings, leaf, leafValue)
			}
		}
	}
	for event, groups := range asMap(get(settings, "hooks")).All() {
		if len(asList(groups)) > 0 && im.hooks(im.at.settings, value.MapOf(event, groups), hooks) {
			im.adopt(im.at.settings, "hooks", event)
		}
	}
	mcp := im.at.mcp
	if im.target == copilot {
		for _, file := range im.below(path.Dir(im.at.hooks), ".json") {
			if content := im.json(file); get(content, "disableAllHooks") == true {
				im.notef(file, "not imported: its hooks are turned off")
			} else if events := asMap(get(content, "hooks")); events.Len() > 0 && im.hooks(file, events, hooks) {
				im.adopt(file)
			}
		}
		if _, err := im.disk.ReadFile(mcp); err != nil {
			mcp = copilotOwnMCP
		}
	}
	for name, server := range asMap(get(im.json(mcp), "mcpServers")).All() {
		im.server(mcp, name, asMap(server), servers)
	}
	if own.Len() > 0 {
		own = value.MapOf(im.target.name, own)
	}
	return errors.Join(im.merge("hooks.yaml", hooks, "hooks"), im.merge("settings.yaml", own),
		im.merge("mcp.yaml", servers, "mcp_servers", "mcpServers", "servers"))
}

func (im *importer) json(file string) *value.Map {
	text, err := im.source.ReadFile(file)
	m := &value.Map{}
	if err == nil {
		m, err = parseSettings(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		im.notef(file, "not imported: %v", err)
	}
	return m
}

// hooks adds all the hooks of some events to those imported, or none if one cannot be.
func (im *importer) hooks(file string, events, imported *value.Map) bool {
	found := &value.Map{}
	for spelt, groups := range events.All() {
		event, known := library.EventNamed(spelt)
		name := event.Name
		if !known || im.target == copilot && spelt == event.Copilot {
			name = spelt
		}
		for _, group := range asList(groups) {
			members := asList(get(group, "hooks"))
			if members == nil {
				members = []value.Value{group}
			} else {
				for key := range asMap(group).All() {
					if key != "hooks" && key != "matcher" {
						im.notef(file, "the %q of a group of hooks is not imported", key)
					}
				}
			}
			for _, member := range members {
				hook := object("matcher", get(group, "matcher")).With(im.hook(file, asMap(member)))
				if name == event.Copilot {
					hook.Set("targets", []value.Value{copilot.name})
					im.notef(file, `the hooks at %q expect Copilot's form of input, so they stay Copilot's alone; to share one, write %q and remove its "targets"`, name, event.Name)
				}
				found.Set(name, append(asList(get(found, name)), hook))
			}
		}
	}
	if !im.valid(file, "hooks.yaml", yamlText(found)) {
		return false
	}
	for name, hooks := range found.All() {
		event, _ := library.EventNamed(name)
		for _, hook := range asList(hooks) {
			if !slices.ContainsFunc(im.lib.Hooks, func(h library.Hook) bool {
				return h.Event == event && h.Action == asText(get(hook, h.ActionKey())) && h.Matcher == asText(get(hook, "matcher"))
			}) {
				imported.Set(name, append(asList(get(imported, name)), hook))
			}
		}
	}
	return true
}

func (im *importer) hook(file string, native *value.Map) *value.Map {
	hook := &value.Map{}
	for key, v := range native.All() {
		milliseconds, isNumber := value.Float(v)
		switch {
		case key == "bash" && get(native, "command") == nil:
			hook.Set("command", v)
		case key == "timeoutSec":
			hook.Set("timeout", v)
		case key == "timeout" && im.target == gemini && isNumber:
			hook.Set(key, seconds(milliseconds/1000))
		case key == "type" && v == "command", key == "cwd" && v == ".":
		case slices.Contains([]string{"name", "description", "comment", "statusMessage"}, key):
			im.notef(file, "the %q of a hook is not imported", key)
		default:
			im.warnOfSecret(file, []string{key}, v)
			hook.Set(key, v)
		}
	}
	return hook
}

func (im *importer) server(file, name string, native, imported *value.Map) {
	server := &value.Map{}
	for key, v := range native.All() {
		switch {
		case key == "httpUrl":
			server.Set("url", v)
		case key == "url" && im.target == gemini && get(native, "type") == nil:
			server = server.With(value.MapOf("type", "sse", key, v))
		case key == "includeTools":
			server.Set("tools", v)
		case key == "tools" && im.target == claude && value.JSON(v) == `["*"]`:
		case key == "type" && (v == "local" || v == "stdio"), value.JSON(v) == "{}":
		default:
			server.Set(key, v)
		}
	}
	if slices.ContainsFunc(im.lib.Servers, func(s library.Server) bool { return s.Name == name }) {
		im.notef(file, "the server %q is not imported: the library already has one of that name", name)
	} else if im.valid(file, "mcp.yaml", yamlText(value.MapOf("servers", value.MapOf(name, server)))) {
		imported.Set(name, server)
		im.adopt(file, "mcpServers", name)
		im.warnOfSecret(file, []string{name}, server)
	}
}

var secretName = lazyRegexp(`(?i)(key|token|secret|password|authorization)$`)

func (im *importer) warnOfSecret(file string, key []string, v value.Value) {
	for key, v := range leaves(key, v) {
		if text := asText(v); text != "" && !strings.Contains(text, "$") && secretName().MatchString(key[len(key)-1]) {
			im.notef(file, "%q looks like a secret; write ${VARIABLE} in its place before you commit the library and its manifest", strings.Join(key, "."))
		}
	}
}

// merge adds to a YAML file of the library, below its wrapping key if it has one.
func (im *importer) merge(name string, added *value.Map, wrappers ...string) error {
	if added.Len() == 0 {
		return nil
	}
	name = path.Join(library.Folder, name)
	old, _ := im.disk.ReadFile(name)
	if strings.TrimSpace(old) == "" {
		im.gifts[name] = yamlText(added)
		return nil
	}
	var report diag.Report
	tree := document.Parse(name, old, &report)
	if report.Failed() {
		return &report
	}
	var at edit.Path
	held := tree.Value()
	for key, v := range asMap(held).All() {
		if slices.Contains(wrappers, key) {
			at, held = edit.Path{key}, v
		}
	}
	text, err := edit.Set(old, at, joined(held, added))
	if err != nil {
		return fmt.Errorf("cannot add to %q: %w", name, err)
	}
	im.gifts[name] = text
	return nil
}

// joined returns old with the items and keys of added after its own. Its scalars stay.
func joined(old, added value.Value) value.Value {
	switch added := added.(type) {
	case []value.Value:
		return slices.Concat(asList(old), added)
	case *value.Map:
		m := asMap(old).With(nil)
		for key, v := range added.All() {
			m.Set(key, joined(get(m, key), v))
		}
		return m
	}
	if old == nil {
		return added
	}
	return old
}
