package limits

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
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

// post starts a server, and publishes on it.
func (r *rig) post(body string) result {
	const token = "a-token-that-is-long-enough-for-a-test"
	r.env = append(r.env, "CONDUCTOR_TOKEN="+token)
	cmd := r.command("serve", "--listen", "127.0.0.1:0", "-p", "mock")
	stderr, err := cmd.StderrPipe()
	r.must(err)
	r.must(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	address := ""
	for lines := bufio.NewScanner(stderr); address == "" && lines.Scan(); {
		address = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, address+"/api/v1/operator/conductors", strings.NewReader(body))
	r.must(err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	r.must(err)
	return result{string(answer), response.StatusCode >= http.StatusBadRequest}
}

// play starts a played run over MCP, and returns a way to call tools on it, with names and values in turn.
func (r *rig) play() func(tool string, arguments ...any) result {
	r.write("w.yaml", plain)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(r.Context(), &mcp.CommandTransport{Command: r.command("mcp")}, nil)
	r.must(err)
	r.Cleanup(func() { _ = session.Close() })
	var started struct{ Run string }
	call := func(tool string, arguments ...any) result {
		given := map[string]any{}
		if started.Run != "" {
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
