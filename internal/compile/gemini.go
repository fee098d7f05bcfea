package compile

import (
	"fmt"
	"math"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/conductor/conductor/internal/compile/owned"
	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/library"
)

var gemini = &target{
	name: "gemini", title: "Gemini CLI",
	project: layout{
		agent: ".gemini/agents/%s.md", skill: ".gemini/skills/%s/SKILL.md", command: ".gemini/commands/%s.toml",
		instructions: "GEMINI.md",
		settings:     ".gemini/settings.json", hooks: ".gemini/settings.json", mcp: ".gemini/settings.json",
	},
	user: layout{
		agent: ".gemini/agents/%s.md", skill: ".gemini/skills/%s/SKILL.md", command: ".gemini/commands/%s.toml",
		instructions: ".gemini/GEMINI.md",
		settings:     ".gemini/settings.json", hooks: ".gemini/settings.json", mcp: ".gemini/settings.json",
	},
	agentKeys: strings.Fields("kind display_name mcp_servers temperature max_turns timeout_mins"),
	skillKeys: strings.Fields("license compatibility metadata"),
	ownTool:   lazyRegexp(`^(read_many_files|list_directory|write_todos|activate_skill|ask_user|invoke_agent|get_internal_docs|(enter|exit)_plan_mode|read_mcp_resource|list_mcp_resources|mcp_\*|mcp_[A-Za-z0-9.:-]+_(\*|[\w.:-]*[A-Za-z0-9][\w.:-]*))$`),
	mcpTool: func(server, tool string) string {
		if strings.Contains(server, "_") { // it takes the server's name to end at the first underscore
			return ""
		}
		return "mcp_" + server + "_" + tool
	},

	delegate:     "the `invoke_agent` tool",
	foreignModel: lazyRegexp(`^(gpt-|o\d|claude-)`),
	event:        func(e library.Event) string { return e.Gemini },
	command:      geminiCommand,
	server:       geminiServer,
	reexport:     geminiReexport,
	finish:       finishGemini,

	npmPackage: "@google/gemini-cli", secret: "GEMINI_API_KEY", headless: "GEMINI_CLI_TRUST_WORKSPACE=true gemini",
}

type commandTOML struct {
	Description string `toml:"description,omitempty"`
	Prompt      string `toml:"prompt,multiline"`
}

var (
	// A shell command whose output becomes part of a prompt, in Markdown and in TOML.
	markdownShell = lazyRegexp("!`([^`{}\n]+)`")
	tomlShell     = lazyRegexp("!\\{([^`{}\n]+)\\}")
	oneArgument   = lazyRegexp(`\$(\d\b|ARGUMENTS\[)`)
)

func geminiCommand(c *compiler, command *library.Command) {
	for _, entry := range command.Keys {
		c.notef(entry.Pos, "its commands have no %q, so that is left out", entry.Key)
	}
	if oneArgument().MatchString(command.Body) {
		c.notef(command.Pos, "it fills in only $ARGUMENTS as a whole, not single arguments such as $0")
	}
	prompt := strings.ReplaceAll(markdownShell().ReplaceAllString(command.Body, "!{$1}"), "$ARGUMENTS", "{{args}}")
	text, _ := toml.Marshal(commandTOML{command.Description, prompt + "\n"}) // two strings
	c.file(fmt.Sprintf(c.at.command, command.Name), string(text))
}

func geminiServer(c *compiler, s library.Server) {
	entry := object("command", s.Command, "args", s.Args, "env", s.Env)
	switch s.Type {
	case "http":
		entry = object("httpUrl", s.URL)
	case "sse":
		entry = object("type", s.Type, "url", s.URL)
	}
	c.json(owned.Member, c.at.mcp, entry.With(object("headers", s.Headers, "timeout", s.TimeoutMS, "includeTools", s.Tools)), "mcpServers", s.Name)
}

// geminiReexport uses a setting, since Copilot reads GEMINI.md as well.
func geminiReexport(c *compiler) {
	settings, _ := parseSettings(c.existing(c.at.settings))
	for _, entry := range c.lib.Settings.Native[c.target.name] {
		settings.Set(entry.Key, asMap(get(settings, entry.Key)).With(asMap(entry.Value.Value())))
	}
	switch own := asText(get(settings, "context", "fileName")); own {
	case agentsFile:
	case "":
		c.json(owned.Item, c.at.settings, c.at.instructions, "context", "fileName")
		c.json(owned.Item, c.at.settings, agentsFile, "context", "fileName")
	default:
		c.notef(diag.Pos{File: c.at.settings}, `it will not read %s until "context.fileName" is a list`, agentsFile)
	}
}

func finishGemini(c *compiler) {
	for _, h := range c.hooks() {
		if h.Type != "command" {
			c.notef(h.Pos, "it runs only command hooks, so this %s hook is left out", h.Type)
			continue
		}
		if h.Event.Name == "PreCompact" {
			c.notef(h.Pos, "it runs this hook before every model call, not only when it compacts")
		}
		c.json(owned.Item, c.at.hooks, hookGroup(h, c.matcher(h), int64(math.Round(h.Timeout*1000))), "hooks", h.Event.Gemini)
	}
}
