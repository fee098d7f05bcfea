// Package temporaltest starts a real Temporal server for tests, on loopback.
package temporaltest

import (
	"context"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/conductor/conductor/internal/provider/modeltest"
)

// Server is a development server that ends with its test.
type Server struct {
	Address string
	// SDK sees the server as Temporal's own tools would.
	SDK client.Client

	t       testing.TB
	args    []string
	home    string
	process *exec.Cmd
}

// Start starts a server that keeps everything in memory, or skips the test if it cannot.
func Start(t testing.TB) *Server { return start(t, false) }

// StartDurable starts a server that loses nothing in a Restart.
func StartDurable(t testing.TB) *Server { return start(t, true) }

func start(t testing.TB, durable bool) *Server {
	t.Helper()
	if testing.Short() {
		t.Skip("a Temporal server is too slow for -short")
	}
	modeltest.Need(t, "temporal")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, Address: listener.Addr().String(), home: t.TempDir()}
	s.args = []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), "--log-level", "never"}
	listener.Close()
	for _, setting := range []string{"history.transferProcessorMaxPollRPS=1000", "matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1"} {
		s.args = append(s.args, "--dynamic-config-value", setting)
	}
	if durable {
		s.args = append(s.args, "--db-filename", filepath.Join(s.home, "temporal.db"))
	}
	if s.SDK, err = client.NewLazyClient(client.Options{HostPort: s.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.SDK.Close()
		s.kill()
	})
	s.launch()
	return s
}

// Restart kills the server, and starts it again.
func (s *Server) Restart() {
	s.kill()
	s.launch()
}

func (s *Server) kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait() // it reports the kill
		s.process = nil
	}
}

func (s *Server) launch() {
	process := exec.Command("temporal", s.args...)
	process.Env = []string{"HOME=" + s.home, "SYSTEMROOT=" + os.Getenv("SYSTEMROOT")}
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.process = process
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
		_, err := s.SDK.DescribeTaskQueue(ctx, "none", enums.TASK_QUEUE_TYPE_WORKFLOW)
		if cancel(); err == nil {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatalf("the Temporal server did not start: %v", err)
		}
	}
}

// Describe returns what the server says of a workflow. Its getters work even after an error.
func (s *Server) Describe(ctx context.Context, id string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	found, err := s.SDK.DescribeWorkflow(ctx, id, "")
	if err != nil {
		return nil, err
	}
	return found.RawResponse, nil
}
