package agentcli

import (
	"context"
	"strings"
	"sync"

	"github.com/conductor/conductor/internal/provider"
)

// Relay passes what a CLI does during one turn to the turn's caller. A CLI's events come on
// goroutines of their own; the caller is told of one at a time, and of none after Close.
type Relay struct {
	ctx     context.Context
	cancel  context.CancelFunc
	call    func(context.Context, provider.ToolCall) provider.ToolResult
	calls   sync.WaitGroup
	mu      sync.Mutex
	observe func(provider.Activity)
	running map[string]string // tool names by call id
	closed  bool

	streamed  strings.Builder // by the model call under way
	pieces    []string        // the text of the last finished call, after those that it continued
	truncated bool            // whether that call stopped at the cap on output tokens
}

// MaxResult is the size up to which a CLI is asked to hand a tool's result to the model whole. The
// engine has capped it already, and the agent may have no tool to read a file with.
const MaxResult = 256 << 10

// NewRelay returns the relay for one call of Turn.
func NewRelay(ctx context.Context, request provider.Request, observe func(provider.Activity)) *Relay {
	ctx, cancel := context.WithCancel(ctx)
	return &Relay{ctx: ctx, cancel: cancel, call: request.Call, observe: observe, running: map[string]string{}}
}

// Text reports more of the reply or, when empty, a mere sign of life.
func (r *Relay) Text(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.streamed.WriteString(text)
		r.observe(provider.Activity{Text: text})
	}
}

// ModelStopped notes the end of one of the main agent's model calls.
func (r *Relay) ModelStopped(truncated bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.truncated {
		r.pieces = nil
	}
	r.pieces, r.truncated = append(r.pieces, r.streamed.String()), truncated
	r.streamed.Reset()
}

// Reply returns the answer whose last message the CLI gave. When an answer reaches the cap on
// output tokens, the CLIs ask the model to go on, and then report only the final piece.
func (r *Relay) Reply(last string) provider.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := strings.Join(r.pieces[:max(len(r.pieces)-1, 0)], "")
	return provider.Reply{Message: provider.Message{Role: provider.Assistant, Text: earlier + last}, Truncated: r.truncated}
}

// ToolStart reports that the CLI began a tool call.
func (r *Relay) ToolStart(id, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, again := r.running[id]; !again && !r.closed {
		r.running[id] = name
		r.observe(provider.Activity{ToolStart: name})
	}
}

// ToolEnd reports that it finished one.
func (r *Relay) ToolEnd(id string, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name, ok := r.running[id]; ok {
		delete(r.running, id)
		r.observe(provider.Activity{ToolEnd: name, ToolFailed: failed})
	}
}

// Call runs one of the request's tools.
func (r *Relay) Call(call provider.ToolCall) provider.ToolResult {
	r.mu.Lock()
	if r.closed || r.ctx.Err() != nil || r.call == nil {
		r.mu.Unlock()
		return provider.ToolResult{Text: "this tool cannot be called now", Failed: true}
	}
	r.calls.Add(1)
	r.mu.Unlock()
	defer r.calls.Done()
	return r.call(r.ctx, call)
}

// Close reports the end of every tool still running, cancels those that are ours and waits for them.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	for _, name := range r.running {
		r.observe(provider.Activity{ToolEnd: name})
	}
	clear(r.running)
	r.mu.Unlock()
	r.cancel()
	r.calls.Wait()
}

// OutOfRounds is the failure of an agent that still wants tools at its limit.
func OutOfRounds(limit int) *provider.Error {
	return provider.Errorf(provider.Rejected, `the agent was still calling tools after %d rounds; raise "max_agent_iterations"`, limit)
}
