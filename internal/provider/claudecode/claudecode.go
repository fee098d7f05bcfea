// Package claudecode is the backend for the installed Claude Code CLI. Each turn is one headless run.
package claudecode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/conductor/conductor/internal/proc"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/provider/internal/agentcli"
	"github.com/conductor/conductor/internal/provider/internal/wire"
)

type backend struct {
	provider.Backend
	path string
	env  []string

	life  context.Context
	close context.CancelFunc
	turns sync.RWMutex // read-locked by each turn, so that Close can wait for all
}

// Find returns the path of the CLI.
func Find(env []string) (string, error) {
	cmd, err := proc.Command{Name: "claude", Env: env}.Cmd()
	if err != nil {
		return "", provider.Errorf(provider.Unavailable, `provider "claude-code" needs the Claude Code CLI, which is not on PATH: install it with "npm install -g @anthropic-ai/claude-code"`)
	}
	return cmd.Path, nil
}

// Open returns the backend.
func Open(env []string) (provider.Provider, error) {
	path, err := Find(env)
	if err != nil {
		return nil, err
	}
	// The tool server and its token are no business of a proxy.
	direct := strings.TrimPrefix(cmp.Or(proc.Getenv(env, "no_proxy"), proc.Getenv(env, "NO_PROXY"))+",127.0.0.1", ",")
	if direct == "*,127.0.0.1" {
		direct = "*" // it is a wildcard only on its own
	}
	b := &backend{path: path, env: append(slices.Clip(env),
		"CLAUDE_CODE_MAX_RETRIES=0", "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK=1", // the engine retries
		"ENABLE_TOOL_SEARCH=false", // offer the listed tools themselves, not a tool that finds them
		"NO_PROXY="+direct, "no_proxy="+direct,
	)}
	b.Backend, _ = provider.Lookup("claude-code")
	b.life, b.close = context.WithCancel(context.Background())
	return b, nil
}

func (b *backend) Check(ctx context.Context) (string, error) {
	ask := func(args ...string) (proc.Output, error) {
		return proc.Run(ctx, proc.Command{Name: b.path, Args: args, Env: b.env})
	}
	version, err := ask("--version")
	if err != nil {
		return "", err
	}
	number, _, _ := strings.Cut(strings.TrimSpace(version.Stdout), " ")
	if version.ExitCode != 0 || number == "" {
		return "", provider.Errorf(provider.Unavailable, `"claude --version" failed (%s): install it again with "npm install -g @anthropic-ai/claude-code"`, wire.Excerpt(version.Stderr))
	}
	// As in a turn, the settings of the repository that we stand in are not loaded.
	said, err := ask("--setting-sources", "user", "auth", "status")
	var status struct {
		LoggedIn   bool
		AuthMethod string
	}
	switch {
	case err != nil:
		return "", err
	case json.Unmarshal([]byte(said.Stdout), &status) != nil:
		return "", provider.Errorf(provider.Unavailable, `Claude Code %s does not answer "claude auth status": run "claude update"`, number)
	case !status.LoggedIn:
		return "", provider.Errorf(provider.Unavailable, `Claude Code %s is not logged in: run "claude auth login", or set ANTHROPIC_API_KEY`, number)
	}
	return "Claude Code " + number + " is logged in (" + status.AuthMethod + ")", nil
}

func (b *backend) Close() error {
	b.close()
	b.turns.Lock()
	defer b.turns.Unlock()
	return nil
}

func (b *backend) Turn(ctx context.Context, request provider.Request, observe func(provider.Activity)) (provider.Reply, error) {
	b.turns.RLock()
	defer b.turns.RUnlock()
	turnCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.life, cancel)()
	request.Model = cmp.Or(request.Model, b.DefaultModel)

	reply, err := b.converse(turnCtx, request, observe)
	reply.Model = request.Model
	switch _, ours := errors.AsType[*provider.Error](err); {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case b.life.Err() != nil:
		return reply, provider.Errorf(provider.Transient, `provider "claude-code" was closed`)
	case ours:
		return reply, err
	}
	return reply, provider.Errorf(provider.Rejected, "cannot run Claude Code: %v", err)
}

// converse sends the new message to the conversation's session, or the whole of it to a new one.
func (b *backend) converse(ctx context.Context, request provider.Request, observe func(provider.Activity)) (provider.Reply, error) {
	// Prompts and the tool server's token go in files, because anyone can read a command line.
	private, err := os.MkdirTemp("", "conductor-claude-")
	if err != nil {
		return provider.Reply{}, err
	}
	defer os.RemoveAll(private)
	relay := agentcli.NewRelay(ctx, request, observe)
	defer relay.Close()

	args := b.flags(request)
	attach := func(flag, file string, content []byte) error {
		path := filepath.Join(private, file)
		args = append(args, flag, path)
		return os.WriteFile(path, content, 0o600)
	}
	if request.System != "" {
		if err := attach("--append-system-prompt-file", "system.md", []byte(request.System)); err != nil {
			return provider.Reply{}, err
		}
	}
	if len(request.Tools) > 0 {
		config, stop, err := serveTools(request.Tools, relay)
		if err != nil {
			return provider.Reply{}, err
		}
		defer stop()
		if err := attach("--mcp-config", "mcp.json", config); err != nil {
			return provider.Reply{}, err
		}
	}

	if at, prompt, ok := agentcli.Resumable(request); ok {
		// Resuming at the mark leaves out whatever a turn that was cut off has added since.
		resumed := newOutput(request, relay)
		reply, err := b.run(ctx, append(slices.Clip(args), "--resume", at.ID, "--resume-session-at", at.Mark), prompt, resumed)
		if err == nil || resumed.started || ctx.Err() != nil {
			return reply, err
		}
	}
	return b.run(ctx, args, agentcli.Opening(request), newOutput(request, relay))
}

// portable maps our tool names to Claude Code's.
var portable = map[string][]string{
	"read":       {"Read"},
	"edit":       {"Edit", "Write", "NotebookEdit"},
	"search":     {"Grep", "Glob"},
	"execute":    {"Bash"},
	"web_search": {"WebSearch"},
	"scrape_url": {"WebFetch"},
}

// nativeName leaves out "default", lists and patterns, which would widen a list.
var nativeName = regexp.MustCompile(`^[A-Z][A-Za-z]*$`)

func (b *backend) flags(request provider.Request) []string {
	var natives []string
	for _, name := range request.Builtins.Names {
		natives = append(natives, portable[name]...)
		if nativeName.MatchString(name) {
			natives = append(natives, name)
		}
	}
	existing := strings.Join(natives, ",")
	if request.Builtins.All {
		existing, natives = "default", slices.Clone(b.NativeTools)
	}
	// A repository's settings can run commands in more ways than hooks, so none of them load.
	settings := "user"
	if request.TrustWorkspace {
		settings = "user,project,local"
	}
	flags := []string{
		"--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json", "--include-partial-messages",
		"--model=" + request.Model, "--setting-sources", settings, "--strict-mcp-config",
		"--system-prompt-snapshot", "off", // steps that share a session each have their own system prompt
		"--permission-mode", "dontAsk", "--tools", existing,
		"--allowedTools", strings.Join(append(natives, "mcp__"+serverName), ","),
	}
	if request.Effort != "" {
		flags = append(flags, "--effort="+request.Effort)
	}
	if request.MaxToolRounds > 0 {
		flags = append(flags, "--max-turns", strconv.Itoa(request.MaxToolRounds+1)) // the answer is a turn too
	}
	return flags
}

func (b *backend) run(ctx context.Context, args []string, prompt string, out *output) (provider.Reply, error) {
	stdin, err := json.Marshal(map[string]any{
		"type": "user", "message": map[string]string{"role": "user", "content": prompt},
		// Otherwise a prompt's "/name" would run a command, and its "@path" attach a file.
		"client_composed": true,
	})
	if err != nil {
		return provider.Reply{}, err
	}
	cmd, err := proc.Command{Name: b.path, Args: args, Env: b.env, Dir: out.request.Dir, Stdin: string(stdin) + "\n"}.Cmd()
	if err != nil {
		return provider.Reply{}, err
	}
	ctx, out.abort = context.WithCancel(ctx)
	defer out.abort()
	cmd.Stdout, cmd.Stderr = out, &out.complaints
	wait, err := proc.Start(ctx, cmd)
	if err != nil {
		return provider.Reply{}, err
	}
	return out.outcome(wait())
}
