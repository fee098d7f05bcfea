package limits

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var serviceLimits = []limit{
	{row: "A request's body", most: 4, unit: mib, refusal: "at most 4 MiB", attempt: func(r *rig, n int) result {
		body := publishing("source", plain)
		return r.post(body + strings.Repeat(" ", n-len(body)))
	}},
	{row: "A published workflow", most: 2, unit: mib, refusal: "at most 2 MiB", attempt: func(r *rig, n int) result {
		return r.post(publishing("source", padded(plain, n)))
	}},
	{row: "A name or label", most: 200, refusal: "at most 200 characters", attempt: func(r *rig, n int) result {
		return r.post(publishing("name", strings.Repeat("é", n)))
	}},
	{row: "A description", most: 20_000, refusal: "at most 20000 characters", attempt: func(r *rig, n int) result {
		return r.post(publishing("description", strings.Repeat("é", n)))
	}},
	{row: "A user's name", most: 64, refusal: "1 to 64", attempt: func(r *rig, n int) result {
		return r.conductor("users", "add", strings.Repeat("u", n))
	}},
	{row: "`max_runs`", most: 10_000, refusal: "10000, not", attempt: func(r *rig, n int) result {
		r.write("home/.local/state/conductor/config.yaml", fmt.Sprintf("{server: {max_runs: %d}, actions: {nothing: {command: 'true'}}}", n))
		return r.run("{name: a, type: action, action: nothing}")
	}},
	{row: "A played step's output", most: 1, unit: mib, refusal: "up to 1 MiB", attempt: func(r *rig, n int) result {
		return r.play()("step_submit", "key", "a#1/turn1/try1", "output", strings.Repeat("x", n))
	}},
	{row: "An entry of shared state", most: 64, unit: kib, refusal: "up to 64 KiB", attempt: func(r *rig, n int) result {
		return r.play()("state_put", "kind", "notes", "value", strings.Repeat("x", n-len(`""`)))
	}},
	{row: "Its kind or group", most: 200, refusal: "up to 200 bytes", attempt: func(r *rig, n int) result {
		return r.play()("state_put", "kind", strings.Repeat("k", n), "value", "x")
	}},
	{row: "Entries of a run", most: 1000, refusal: "1000 entries", attempt: func(r *rig, n int) (last result) {
		call := r.play()
		for i := range n {
			last = call("state_put", "kind", fmt.Sprint("k", i), "value", "x")
		}
		return last
	}},
	{row: "What one result lists", most: 32, refusal: cut, gentle: true, attempt: func(r *rig, n int) result {
		return r.listed(r.playing("workflow: {name: w, entry_point: a}\nagents: ["+fanOut(n)+"]")("run_get"), "steps", n)
	}},
	{row: "What one result lists", most: 100, refusal: cut, gentle: true, attempt: func(r *rig, n int) result {
		call := r.play()
		for i := range n {
			r.succeed(call("state_put", "kind", fmt.Sprint("k", i), "value", "x"))
		}
		return r.listed(call("state_get"), "entries", n)
	}},
	{row: "What one result lists", most: 20, refusal: cut, gentle: true, attempt: func(r *rig, n int) result {
		call := r.play()
		for range n - 1 {
			r.succeed(call("run_start", "workflow", "w.yaml", "play", true))
		}
		return r.listed(call("run_list"), "runs", n)
	}},
	{row: "Messages that one search", most: 50, refusal: "up to 50", attempt: func(r *rig, n int) result {
		return r.play()("history_search", "text", "word", "limit", n)
	}},
	{row: "The value of a slot", most: 1, unit: mib, refusal: "at most 1 MiB", attempt: func(r *rig, n int) result {
		r.template("t")
		return r.server()(http.MethodPost, api+"/templates/t/resolve", `{"mapping": {"text": {"k": "`+strings.Repeat("x", n)+`"}}}`)
	}},
	{row: "The id of a template", most: 64, refusal: "up to 64", attempt: func(r *rig, n int) result {
		id := strings.Repeat("t", n)
		r.template(id)
		return r.conductor("init", "new", "--template", id, "--slot", "text.k=x")
	}},
	{row: "A workflow's slug", most: 64, refusal: "1 to 64", attempt: func(r *rig, n int) result {
		return r.post(publishing("slug", strings.Repeat("w", n)))
	}},
	{row: "Mistakes that a refusal lists", most: 200, refusal: cut, gentle: true, attempt: func(r *rig, n int) result {
		source := plain
		for i := range n {
			source += fmt.Sprintf("unknown%d: 1\n", i)
		}
		return r.kept(strings.Count(r.post(publishing("source", source)).output, `"severity"`), n)
	}},
	{row: "One page of a list", most: 500, refusal: cut, gentle: true, attempt: func(r *rig, n int) result {
		send := r.server()
		r.succeed(send(http.MethodPost, api, `{"slug": "w", "enable": true, "source": "{workflow: {name: w, entry_point: a}, agents: [{name: a, type: set, value: x}]}"}`))
		for range n {
			r.succeed(send(http.MethodPost, api+"/w/runs", "{}"))
		}
		return r.listed(send(http.MethodGet, fmt.Sprint(api, "/runs?limit=", n), ""), "runs", n)
	}},
}

// fanOut is a step that asks a model n times at once.
func fanOut(n int) string {
	return fmt.Sprintf(`{name: a, type: for_each, source: "{{ range(%d) | list }}", as: i, max_concurrent: %[1]d, agent: {name: b, prompt: p}}`, n)
}

func publishing(field, text string) string {
	fields := map[string]string{"slug": "w", "source": plain}
	fields[field] = text
	body, _ := json.Marshal(fields)
	return string(body)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

const (
	token = "a-token-that-is-long-enough-for-a-test"
	api   = "/api/v1/operator/conductors"
)

// server starts a server, and returns a way to send it requests as its administrator.
func (r *rig) server() func(method, path, body string) result {
	r.env = append(r.env, "CONDUCTOR_TOKEN="+token)
	cmd := r.command("serve", "--listen", "127.0.0.1:0", "-p", "mock")
	stderr, err := cmd.StderrPipe()
	r.must(err)
	r.start(cmd)
	address := ""
	for lines := bufio.NewScanner(stderr); address == "" && lines.Scan(); {
		address = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	jar, err := cookiejar.New(nil)
	r.must(err)
	return func(method, path, body string) result {
		request, err := http.NewRequestWithContext(r.Context(), method, address+path, strings.NewReader(body))
		r.must(err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		if !strings.HasPrefix(path, api) {
			request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
		}
		response, err := (&http.Client{Jar: jar}).Do(request)
		r.must(err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		r.must(err)
		return result{string(answer), response.StatusCode >= http.StatusBadRequest}
	}
}

// post publishes on a new server.
func (r *rig) post(body string) result { return r.server()(http.MethodPost, api, body) }

// template adds one with the text slot "k" to the catalog.
func (r *rig) template(id string) {
	dir := "home/.local/state/conductor/templates/" + id
	r.write(dir+"/template.yaml", "{id: "+id+", name: T, description: T, useCase: T, defaultSlug: t, slots: {text: [{key: k, label: K}]}}")
	r.write(dir+"/workflow.yaml", "workflow:\n  name: w\n  entry_point: a\nagents:\n  - name: a\n    prompt: Say slot:text:k\n")
}

// listed judges the length of a list in a JSON object.
func (r *rig) listed(got result, key string, sent int) result {
	r.Helper()
	var object map[string]any
	r.must(json.Unmarshal([]byte(got.output), &object))
	list, ok := object[key].([]any)
	if !ok {
		r.Fatalf("no list %q in %.1000s", key, got.output)
	}
	return r.kept(len(list), sent)
}

// play starts a played run over MCP, and returns a way to call tools on it, with names and values in turn.
func (r *rig) play() func(tool string, arguments ...any) result { return r.playing(plain) }

func (r *rig) playing(workflow string) func(tool string, arguments ...any) result {
	r.write("w.yaml", workflow)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(r.Context(), &mcp.CommandTransport{Command: r.command("mcp")}, nil)
	r.must(err)
	r.Cleanup(func() { _ = session.Close() })
	var started struct{ Run string }
	call := func(tool string, arguments ...any) result {
		given := map[string]any{}
		if !slices.Contains([]string{"run_start", "run_list", "history_search"}, tool) {
			given["run"] = started.Run
		}
		for i := 0; i < len(arguments); i += 2 {
			given[fmt.Sprint(arguments[i])] = arguments[i+1]
		}
		got, err := session.CallTool(r.Context(), &mcp.CallToolParams{Name: tool, Arguments: given})
		r.must(err)
		return result{got.Content[0].(*mcp.TextContent).Text, got.IsError}
	}
	r.must(json.Unmarshal([]byte(call("run_start", "workflow", "w.yaml", "play", true).output), &started))
	return call
}
