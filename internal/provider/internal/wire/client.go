// Package wire is what the backends share of HTTP: a client for the SDKs, and the meaning of failures.
package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/conductor/conductor/internal/provider"
)

// maxReply caps the bytes of one streamed reply. A token takes about 300 with its framing.
const maxReply = 64 << 20

var errTooLarge = errors.New("reply too large")

// Client makes one backend's calls. Any answer but an event stream comes back as a [*Refusal],
// whatever its body, so neither SDK's own error handling matters.
type Client struct {
	// Advice is added to a 401, to say how to give a key that works.
	Advice string

	name    string // the backend and its host, for messages
	secrets []string
	http    http.Client
}

// NewClient returns a client whose errors name the backend and leave out the secrets.
func NewClient(backend, baseURL string, secrets ...string) (*Client, error) {
	base, err := ParseURL(backend, baseURL)
	if err != nil {
		return nil, err
	}
	return &Client{
		name:    fmt.Sprintf("provider %q at %s", backend, base.Host),
		secrets: secrets,
		http: http.Client{
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
				TLSHandshakeTimeout: 30 * time.Second,
				ForceAttemptHTTP2:   true,
				IdleConnTimeout:     90 * time.Second,
				MaxIdleConnsPerHost: 1024, // the default of 2 would make a fan-out dial for every call
			},
			// A redirect would carry the key to a host that nobody chose.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// ParseURL checks a base URL. Its error does not quote the URL, which may hold a password.
func ParseURL(backend, baseURL string) (*url.URL, error) {
	base, err := url.Parse(baseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, provider.Errorf(provider.Rejected, "the base URL of provider %q must start with http:// or https:// and name a host", backend)
	}
	return base, nil
}

// SameURL reports whether two base URLs are the same, but for a final slash.
func SameURL(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") }

// Do sends a request for a streamed reply.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	if err := inMemory(request); err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	body := &stream{reader: bufio.NewReader(response.Body), closer: response.Body, left: maxReply}
	if response.StatusCode < 300 && !isDocument(body.reader) {
		response.Body = body
		return response, nil
	}
	defer body.Close()
	text, _ := io.ReadAll(io.LimitReader(body, 64<<10)) // the status says enough without it
	refusal := ParseRefusal(response.StatusCode, text)
	refusal.RetryAfter = RetryAfter(response.Header, time.Now())
	if response.StatusCode < 300 {
		refusal.Message = "the reply is not an event stream; check the base URL: " + refusal.Message
	}
	return nil, refusal
}

// inMemory gives a request a body that net/http knows to be at hand, and so sends in one packet
// with the headers. The SDKs wrap theirs in types that it does not know.
func inMemory(request *http.Request) error {
	if request.ContentLength <= 0 {
		return nil
	}
	defer request.Body.Close()
	body := make([]byte, request.ContentLength)
	_, err := io.ReadFull(request.Body, body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	return err
}

// Check asks a server for its list of models, which costs nothing. Not every server has one, so
// only a refusal of the key, a redirect or the server's own trouble is an error.
func (c *Client) Check(ctx context.Context, modelsURL string, header http.Header) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, modelsURL, nil)
	if err != nil {
		return "", c.Explain(ctx, err)
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		return "", c.Explain(ctx, err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 8<<20)) // the status says enough without it
	if status := response.StatusCode; status == http.StatusUnauthorized || status/100 == 3 || status >= 500 {
		return "", c.Explain(ctx, ParseRefusal(status, body))
	}
	var list struct{ Data []struct{ ID string } }
	if json.Unmarshal(body, &list) != nil || len(list.Data) == 0 {
		return fmt.Sprintf("%s answers, but lists no models (HTTP %d)", request.URL.Host, response.StatusCode), nil
	}
	found := fmt.Sprintf("%s serves %.80q", request.URL.Host, list.Data[0].ID)
	if len(list.Data) > 1 {
		found += fmt.Sprintf(" and %d more", len(list.Data)-1)
	}
	return found, nil
}

// Credentials returns the headers that give a key as Anthropic takes it, and a bearer token.
func Credentials(key, bearer string) http.Header {
	header := http.Header{}
	if bearer != "" {
		header.Set("Authorization", "Bearer "+bearer)
	} else if key != "" {
		header.Set("X-Api-Key", key)
	}
	return header
}

// Below returns the URL of a path below a base URL that [ParseURL] has accepted.
func Below(baseURL, path string) string {
	joined, _ := url.JoinPath(baseURL, path)
	return joined
}

// isDocument looks at the body, since some servers give their streams the wrong content type.
func isDocument(body *bufio.Reader) bool {
	first, err := body.Peek(1)
	return err == nil && (first[0] == '{' || first[0] == '<')
}

// Close drops the idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// Explain turns what ended a call into the error of a turn. With a nil err, the stream just stopped.
func (c *Client) Explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failure := classify(err)
	failure.Message = c.name + ": " + Excerpt(failure.Message, c.secrets...)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Status == http.StatusUnauthorized {
		failure.Message += "; " + c.Advice
	}
	return failure
}

func classify(err error) *provider.Error {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return &provider.Error{Fault: refusal.Fault(), Message: refusal.Error(), RetryAfter: refusal.RetryAfter}
	}
	if failure, ok := errors.AsType[*provider.Error](err); ok {
		return failure
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the query may hold a secret
	}
	switch {
	case err == nil, errors.Is(err, io.ErrUnexpectedEOF):
		return provider.Errorf(provider.Transient, "the reply ended before it was complete")
	case errors.Is(err, errTooLarge), errors.Is(err, bufio.ErrTooLong):
		return provider.Errorf(provider.Rejected, "the reply is too large (%d MiB at most, and 32 MiB an event); set max_tokens", maxReply>>20)
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return provider.Errorf(provider.Transient, "%v; check the base URL, and that the server is running", err)
	}
	return provider.Errorf(provider.Transient, "%v", err)
}

// stream is the body of a reply.
type stream struct {
	reader *bufio.Reader
	closer io.Closer
	left   int
}

func (s *stream) Read(p []byte) (int, error) {
	if s.left < 0 {
		return 0, errTooLarge
	}
	n, err := s.reader.Read(p)
	s.left -= n
	return n, err
}

// Close gives the server a moment to end the body. The SDKs stop reading at the last event, and a
// connection with bytes unread cannot be used again.
func (s *stream) Close() error {
	timer := time.AfterFunc(100*time.Millisecond, func() { s.closer.Close() })
	defer timer.Stop()
	_, _ = s.reader.Discard(4096)
	return s.closer.Close()
}
