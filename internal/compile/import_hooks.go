package compile

import (
	"path"
	"slices"

	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/value"
)

// hooks returns what hooks.yaml gains.
func (im *importer) hooks(settings *value.Map) *value.Map {
	imported := &value.Map{}
	for event, groups := range asMap(get(settings, "hooks")).All() {
		if len(asList(groups)) > 0 && im.addHooks(im.at.settings, value.MapOf(event, groups), imported) {
			im.adopt(im.at.settings, "hooks", event)
		}
	}
	if im.target != copilot {
		return imported
	}
	for _, file := range im.below(path.Dir(im.at.hooks), ".json") {
		if content := im.json(file); get(content, "disableAllHooks") == true {
			im.notef(file, "not imported: its hooks are turned off")
		} else if events := asMap(get(content, "hooks")); events.Len() > 0 && im.addHooks(file, events, imported) {
			im.adopt(file)
		}
	}
	return imported
}

// addHooks adds all the hooks of some events to those imported, or none if one cannot be.
func (im *importer) addHooks(file string, events, imported *value.Map) bool {
	found := &value.Map{}
	for spelt, groups := range events.All() {
		event, known := library.EventNamed(spelt)
		name := event.Name
		if !known || im.target == copilot && spelt == event.Copilot {
			name = spelt
		}
		for _, group := range asList(groups) {
			for _, member := range im.membersOf(file, group) {
				hook := object("matcher", get(group, "matcher")).With(im.hook(file, asMap(member)))
				if name == event.Copilot {
					hook.Set("targets", []value.Value{copilot.name})
					im.notef(file, `the hooks at %q expect Copilot's form of input, so they stay Copilot's alone; to share one, write %q and remove its "targets"`, name, event.Name)
				}
				addTo(found, name, hook)
			}
		}
	}
	if !im.valid(file, "hooks.yaml", yamlText(found)) {
		return false
	}
	for name, hooks := range found.All() {
		event, _ := library.EventNamed(name)
		for _, hook := range asList(hooks) {
			if !im.hasHook(event, hook) {
				addTo(imported, name, hook)
			}
		}
	}
	return true
}

// membersOf returns the hooks of a group. A hook may also stand alone.
func (im *importer) membersOf(file string, group value.Value) []value.Value {
	members := asList(get(group, "hooks"))
	if members == nil {
		return []value.Value{group}
	}
	for _, key := range without(asMap(group).Keys(), []string{"hooks", "matcher"}) {
		im.notef(file, "the %q of a group of hooks is not imported", key)
	}
	return members
}

// hasHook reports whether the library already gives the target a hook.
func (im *importer) hasHook(event library.Event, hook value.Value) bool {
	return slices.ContainsFunc(im.lib.Hooks, func(h library.Hook) bool {
		return h.For(im.target.name) && h.Event == event &&
			h.Action == asText(get(hook, h.ActionKey())) && h.Matcher == library.Matcher(asText(get(hook, "matcher")))
	})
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
