package compile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/value"
)

func (c *compiler) agent(a *library.Agent) {
	name := a.Name
	if c.target.name == "gemini" {
		name = slug(name)
	}
	head := object("name", name, "description", a.Description, "model", c.model(a))
	listed := a.Tools
	if own := a.Platform[c.target.name].Tools; own != nil {
		listed = own
	}
	if tools := c.tools(listed); len(tools) > 0 && c.target.name == "claude" {
		head.Set("tools", strings.Join(tools, ", "))
	} else {
		head = head.With(object("tools", tools))
	}

	if len(a.Step) > 0 {
		var names []string
		for _, e := range a.Step {
			names = append(names, e.Key)
		}
		c.report.Warnf(a.Step[0].Pos, NotExpressed, "only workflows use %s", diag.And(names))
	}
	c.file(fmt.Sprintf(c.at.agent, name), markdown(head.With(c.furtherKeys(a)), agentBody(a)))
}

// furtherKeys returns an agent's front matter beyond its name, description, model and tools.
func (c *compiler) furtherKeys(a *library.Agent) *value.Map {
	var keys []document.Entry
	switch skills, fixed := a.SkillNames(); {
	case !fixed:
		c.report.Warnf(a.Skills.Pos, NotExpressed, `a template in "skills" works only in workflows, so no CLI preloads them`)
	case len(skills) > 0:
		keys = append(keys, entry("skills", a.Skills.Pos, value.List(library.Values(skills))))
	}
	accepted := c.target.agentKeys
	if c.target.name == "copilot" && c.VSCodeHandoffs {
		if accepted = slices.Concat(accepted, vscodeKeys); len(a.Handoffs) > 0 {
			keys = append(keys, entry("handoffs", a.Node.Pos, vscodeHandoffs(a)))
		}
	}
	return c.accept(append(keys, a.Platform[c.target.name].Keys...), accepted, "agents")
}

func entry(key string, pos diag.Pos, v value.Value) document.Entry {
	return document.Entry{Key: key, Pos: pos, Value: &document.Node{Typed: v}}
}

// accept returns the front matter that the target knows, in its own order, and reports the rest.
func (c *compiler) accept(entries []document.Entry, accepted []string, what string) *value.Map {
	given, kept := &value.Map{}, &value.Map{}
	for _, e := range entries {
		switch given.Set(e.Key, e.Value.Value()); {
		case slices.Contains(accepted, e.Key):
		case c.target.name == "copilot" && what == "agents" && slices.Contains(vscodeKeys, e.Key):
			c.notef(e.Pos, "only VS Code reads %q, so that is left out; --vscode-handoffs keeps it", e.Key)
		default:
			c.notef(e.Pos, "its %s have no %q, so that is left out", what, e.Key)
		}
	}
	for _, key := range accepted {
		if v := get(given, key); v != nil {
			kept.Set(key, v)
		}
	}
	return kept
}

// model returns "" for the session's own model.
func (c *compiler) model(a *library.Agent) string {
	own := a.Platform[c.target.name].Model
	name, pos := cmp.Or(own.Value, c.lib.Models.Of(a)), cmp.Or(own.Pos, a.Model.Pos, a.Node.Pos)
	id := c.lib.Models.For(name, c.target.name)
	switch {
	case name == "" || name == "inherit":
	case library.IsTemplate(name):
		c.report.Warnf(pos, NotExpressed, `a template in "model" works only in workflows, so the CLIs use the session's model`)
	case id == "" && c.target.name == "claude" && library.Models(nil).IsTier(name):
		return name // the built-in tiers are its aliases
	case id == "":
		c.notef(diag.Pos{File: filepath.Join(c.lib.Dir, "models.yaml")}, "the tier %q has no model for it, so those agents use the session's", name)
	case own.Value == "" && id == name && c.target.foreignModel != nil && c.target.foreignModel().MatchString(id):
		c.notef(pos, "it has no model %q, so the agent uses the session's; a tier can name one for each CLI", id)
	default:
		return id
	}
	return ""
}

// agentBody adds to the instructions what a workflow would enforce and a CLI can only be told.
func agentBody(a *library.Agent) string {
	var b strings.Builder
	b.WriteString(a.Instructions)
	if len(a.StatusCodes) > 0 {
		b.WriteString("\n\n## Status\n\nEnd your answer with exactly one of these status codes:\n")
	}
	for _, status := range a.StatusCodes {
		if fmt.Fprintf(&b, "\n- `%s`", status.Code); status.Next != "" {
			fmt.Fprintf(&b, " (next: %s)", status.Next)
		}
	}
	if len(a.Handoffs) > 0 {
		b.WriteString("\n\n## Handoffs\n\nSay which of these agents should take over:\n")
	}
	for _, h := range a.Handoffs {
		fmt.Fprintf(&b, "\n- `%s`: %s", h.Agent, cmp.Or(h.Condition, "always"))
	}
	return library.Tidy(b.String())
}

var notInSlug = lazyRegexp(`[^a-z0-9_-]+`)

func slug(name string) string {
	return strings.Trim(notInSlug().ReplaceAllString(strings.ToLower(name), "-"), "-")
}
