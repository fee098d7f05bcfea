package limits

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (r *rig) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	r.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func (r *rig) servePage(page string) string {
	return r.serve(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
}

func chunk(delta map[string]any, finish string) string {
	data, _ := json.Marshal(map[string]any{"choices": []any{map[string]any{"delta": delta, "finish_reason": finish}}})
	return "data: " + string(data) + "\n\n"
}

// ask runs an agent against a model, and prints the end of its answer.
func (r *rig) ask(runtime, tools string, model http.HandlerFunc) result {
	r.env = append(r.env, "OPENAI_BASE_URL="+r.serve(model))
	r.write("w.yaml", fmt.Sprintf(`
workflow: {name: w, entry_point: a, runtime: {provider: openai, default_model: m, %s}}
agents: [{name: a, prompt: p, tools: [%s], retry: {max_attempts: 1}}]
output: {end: "{{ a.output.result[-300:] }}"}`, runtime, tools))
	return r.conductor("run", "-q", "w.yaml")
}

// callTool has a model call a tool, and answer with the tool's result.
func (r *rig) callTool(runtime, name, arguments string) result {
	return r.ask(runtime, name, func(w http.ResponseWriter, request *http.Request) {
		var body struct {
			Messages []struct{ Role, Content string }
		}
		_ = json.NewDecoder(request.Body).Decode(&body)
		delta := map[string]any{"tool_calls": []any{map[string]any{"id": "1", "function": map[string]any{"name": name, "arguments": arguments}}}}
		if last := body.Messages[len(body.Messages)-1]; last.Role == "tool" {
			delta = map[string]any{"content": cmp.Or(last.Content, "nothing")}
		}
		fmt.Fprint(w, chunk(delta, "stop"))
	})
}

// callServer calls an MCP server that has some tools, each with a result of some size.
func (r *rig) callServer(tools, size int) result {
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	for i := range tools {
		server.AddTool(&mcp.Tool{Name: fmt.Sprint("t", i), InputSchema: json.RawMessage(`{"type": "object"}`)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("x", size)}}}, nil
			})
	}
	url := r.serve(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil).ServeHTTP)
	return r.callTool(fmt.Sprintf("mcp_servers: {s: {type: http, url: %q, timeout: 600000}}", url), "s__t0", "{}")
}

var toolLimits = []limit{
	{row: "A model's reply", most: 64, unit: mib, refusal: "too large", attempt: roughly(64*mib, func(r *rig, n int) result {
		return r.ask("", "", func(w http.ResponseWriter, _ *http.Request) {
			piece := chunk(map[string]any{"content": strings.Repeat("x", 64*kib)}, "")
			fmt.Fprint(w, strings.Repeat(piece, n/len(piece)), chunk(nil, "stop"))
		})
	})},
	{row: "A model's silence", most: 600, refusal: "timeout", attempt: func(r *rig, n int) result {
		if n == 600 {
			return r.ask("", "", func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(time.Second)
				fmt.Fprint(w, chunk(map[string]any{"content": "x"}, "stop"))
			})
		}
		return r.ask("timeout: 0.5", "", func(_ http.ResponseWriter, request *http.Request) {
			_, _ = io.Copy(io.Discard, request.Body) // or the server would not see the client leave
			<-request.Context().Done()
		})
	}},
	{row: "A webhook's answer", most: 1, unit: mib, refusal: cut, gentle: true, attempt: func(r *rig, n int) result {
		flow := r.flow(fmt.Sprintf("agents: [{name: a, type: action, action: webhook.post, with: {url: %q, body: x}}]\noutput: {text: '{{ a.output.text }}'}", r.servePage(strings.Repeat("Z", n))))
		return r.kept(longestRun(r.succeed(r.conductor("run", "-q", flow))), n)
	}},
	{row: "A page for `scrape_url`", most: 8, unit: mib, refusal: "Only the first 8 MiB", gentle: true, attempt: func(r *rig, n int) result {
		const start = "<html><p>The start</p><!--"
		r.env = append(r.env, "CONDUCTOR_ALLOW_PRIVATE_URLS=1")
		got := r.callTool("", "scrape_url", fmt.Sprintf(`{"url": %q}`, r.servePage(start+strings.Repeat("x", n-len(start)))))
		if !strings.Contains(got.output, "The start") {
			r.Errorf("the page is lost: %.1000s", got.output)
		}
		return got
	}},
	{row: "A file for `read`", most: 64, unit: mib, refusal: "larger than 64 MiB", gentle: true, attempt: func(r *rig, n int) result {
		r.write("file", strings.Repeat("x", n))
		return r.callTool("", "read", `{"path": "file"}`)
	}},
	{row: "Matches of `search`", most: 2000, refusal: "2000 ", gentle: true, attempt: func(r *rig, n int) result {
		r.write("file", strings.Repeat("x\n", n))
		return r.callTool("", "search", `{"path": "file", "pattern": "x"}`)
	}},
	{row: "One call of `execute`", most: 4, refusal: "maximum", gentle: true, attempt: func(r *rig, n int) result {
		return r.callTool("", "execute", fmt.Sprintf(`{"command": "true", "timeout_seconds": %d}`, 4*3600+n-4))
	}},
	{row: "Tools of an MCP server", most: 10_000, refusal: "more than 10000 tools", attempt: func(r *rig, n int) result {
		return r.callServer(n, 1)
	}},
	{row: "A message from an MCP server", most: 32, unit: mib, refusal: "exceed", gentle: true, attempt: roughly(32*mib, func(r *rig, n int) result {
		return r.callServer(1, n)
	})},
}
