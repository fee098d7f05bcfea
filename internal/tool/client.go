package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/conductor/conductor/internal/proc"
	"github.com/conductor/conductor/internal/tool/spec"
)

const (
	defaultStartLimit = 60 * time.Second
	maxServerTools    = 10_000
	// farewell is how long a server gets to exit, or to drop its session, when asked.
	farewell = time.Second
	// handshakeVersion is the last protocol version that begins with "initialize". Later ones
	// begin with a probe that older servers may die of or never answer, so they are tried second.
	handshakeVersion = "2025-11-25"
)

var errNotRun = errors.New("the call was not run")

// A client is one life of a connection to an MCP server. A dead one is replaced, never revived.
type client struct {
	server spec.Server
	dir    string
	box    *Box
	log    proc.Tail

	life      context.Context
	end       context.CancelFunc
	processes sync.WaitGroup
	gone      chan struct{} // closed when nothing is left of it

	ready   chan struct{} // closed when the fields below are set
	err     error
	session *mcp.ClientSession
	tools   []remoteTool
}

type remoteTool struct {
	tool
	bare string
}

// startClient starts under the run's context, so a caller that gives up does not fail the others.
// It first lets the previous client go, whose process may hold a port or a lock.
func (b *Box) startClient(server spec.Server, dir string, previous *client) *client {
	c := &client{server: server, dir: dir, box: b, log: proc.Tail{Size: 16 << 10}, ready: make(chan struct{}), gone: make(chan struct{})}
	c.life, c.end = context.WithCancel(b.ctx)
	go func() {
		defer close(c.gone)
		if previous != nil {
			<-previous.gone
		}
		limit := cmp.Or(c.callLimit(), defaultStartLimit)
		timer := time.AfterFunc(limit, c.end)
		err := c.connect()
		if !timer.Stop() {
			err = fmt.Errorf(`it was not ready after %v; if it needs longer, raise its "timeout" (in milliseconds)`, limit)
		}
		if err != nil {
			c.stop()
			c.err = fmt.Errorf("MCP server %q did not start: %w%s", server.Name, err, c.lastWords())
		}
		close(c.ready)
		if c.session != nil {
			go func() {
				_ = c.session.Wait() // the next call finds out why
				c.end()
			}()
			<-c.life.Done()
			go c.session.Close() // it waits for calls in flight
		}
		c.stop()
	}()
	return c
}

func (c *client) stop() {
	c.end()
	c.processes.Wait()
}

func (c *client) callLimit() time.Duration {
	const year = 365 * 24 * time.Hour // keeps the product from overflowing
	return min(time.Duration(max(c.server.TimeoutMS, 0)), year/time.Millisecond) * time.Millisecond
}

func (c *client) connect() error {
	err := c.handshake(handshakeVersion)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok &&
		(refusal.Code == jsonrpc.CodeMethodNotFound || refusal.Code == mcp.CodeUnsupportedProtocolVersion) {
		err = c.handshake("")
	}
	if err != nil {
		return err
	}
	if offer := c.session.InitializeResult().Capabilities; offer != nil && offer.Tools == nil {
		return nil
	}
	for t, err := range c.session.Tools(c.life, nil) {
		if err != nil {
			return err
		}
		if len(c.tools) == maxServerTools {
			return fmt.Errorf("it lists more than %d tools", maxServerTools)
		}
		c.tools = append(c.tools, remoteTool{newTool(publicName(c.server.Name, t.Name), t.Description, objectSchema(t.InputSchema)), t.Name})
	}
	slices.SortStableFunc(c.tools, func(a, b remoteTool) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (c *client) handshake(version string) error {
	transport, err := c.transport()
	if err != nil {
		return err
	}
	// Without capabilities: an empty list of roots would take a file server's folders away.
	sdk := mcp.NewClient(&mcp.Implementation{Name: "conductor", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	c.session, err = sdk.Connect(c.life, transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	return err
}

func (c *client) await(ctx context.Context) error {
	select {
	case <-c.ready:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *client) call(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
	if err := c.await(ctx); err != nil {
		return "", err
	}
	var turnedAway atomic.Bool
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var late <-chan time.Time
	if limit := c.callLimit(); limit > 0 {
		late = time.After(limit)
	}
	// In a goroutine, because the SDK's write to a server that has stopped reading heeds no context.
	var result *mcp.CallToolResult
	answered := make(chan error, 1)
	go func() {
		var err error
		result, err = c.session.CallTool(context.WithValue(ctx, turnedAwayKey{}, &turnedAway),
			&mcp.CallToolParams{Name: name, Arguments: arguments})
		answered <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-c.box.ctx.Done():
		return "", c.box.ctx.Err()
	case <-late:
		return "", fmt.Errorf("MCP server %q did not answer within its timeout of %v; whether the call took effect is unknown", c.server.Name, c.callLimit())
	case err := <-answered:
		if err != nil && turnedAway.Load() {
			c.end()
			return "", fmt.Errorf("MCP server %q has forgotten our session, so %w", c.server.Name, errNotRun)
		}
		if err != nil {
			return "", c.explain(ctx, err)
		}
	}
	if result.IsError {
		return "", errors.New(cmp.Or(resultText(result), "the tool failed without saying why"))
	}
	return resultText(result), nil
}

// explain words a call that brought no result, and ends the client if the server is lost.
func (c *client) explain(ctx context.Context, err error) error {
	// The SDK's errors do not tell a refusal from a lost server, so ask it something harmless.
	// A server that is too busy to answer is still there.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, probe := c.session.ListTools(ctx, nil); probe == nil || ctx.Err() != nil {
		return fmt.Errorf("MCP server %q failed: %w", c.server.Name, err)
	}
	c.stop()
	return fmt.Errorf("MCP server %q was lost (%w); whether the call took effect is unknown, and the next call starts it anew%s",
		c.server.Name, err, c.lastWords())
}

func (c *client) lastWords() string {
	const shown = 2000
	text := strings.TrimSpace(c.box.clean(c.log.String())) // before the cut, which could halve a secret
	if text == "" {
		return ""
	}
	return "\nits last output:\n" + strings.ToValidUTF8(text[max(len(text)-shown, 0):], "")
}

// close asks the server to go, and then makes it.
func (c *client) close() {
	select {
	case <-c.ready:
		defer time.AfterFunc(farewell, c.end).Stop()
		if c.err == nil {
			go c.session.Close()
		}
	default:
		c.end()
	}
	<-c.gone
}

// resultText keeps the text of a result, and names what is not text.
func resultText(result *mcp.CallToolResult) string {
	var parts []string
	omitted := func(kind string, data []byte) {
		parts = append(parts, fmt.Sprintf("[%s of %d bytes, not shown]", kind, len(data)))
	}
	hasText := false
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			parts, hasText = append(parts, content.Text), true
		case *mcp.ImageContent:
			omitted(content.MIMEType, content.Data)
		case *mcp.AudioContent:
			omitted(content.MIMEType, content.Data)
		case *mcp.ResourceLink:
			parts = append(parts, fmt.Sprintf("%s <%s>", content.Name, content.URI))
		case *mcp.EmbeddedResource:
			if resource := content.Resource; resource != nil && len(resource.Blob) > 0 {
				omitted(resource.URI, resource.Blob)
			} else if resource != nil {
				parts = append(parts, resource.Text)
			}
		}
	}
	// Where there is text, the protocol asks that it repeat the structured content.
	if result.StructuredContent != nil && !hasText {
		data, _ := json.Marshal(result.StructuredContent) // it came from JSON
		parts = append(parts, string(data))
	}
	return strings.Join(parts, "\n")
}
