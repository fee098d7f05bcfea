package limits

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/conductor/conductor/internal/temporal/temporaltest"
)

var temporalLimits = []limit{
	{row: "One request or result, compressed", most: 1900, unit: kib, refusal: "--blobs", attempt: roughly(1900*kib, func(r *rig, n int) result {
		r.write("out", noise(n))
		r.onTemporal()
		return r.conductor("run", "-q", r.flow("agents: [{name: a, type: script, command: cat, args: [out]}]\noutput: {size: '{{ a.output.stdout | length }}'}"))
	})},
	{row: "Requests in flight", most: 200, refusal: cut, gentle: true, attempt: func(r *rig, n int) result {
		r.env = append(r.env, "OPENAI_BASE_URL="+r.serve(func(_ http.ResponseWriter, request *http.Request) {
			_, _ = io.Copy(io.Discard, request.Body) // or the server would not see the client leave
			<-request.Context().Done()
		}))
		server := r.onTemporal()
		r.write("w.yaml", "workflow: {name: w, entry_point: a, runtime: {provider: openai, default_model: m}}\nagents: ["+fanOut(n)+"]")
		r.start(r.command("run", "-q", "w.yaml", "--run-id", "r"))
		for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
			run, _ := server.Describe(r.Context(), "r") // at first it is not there
			if flying := len(run.GetPendingActivities()); flying >= n-1 && run.GetPendingWorkflowTask() == nil {
				return r.kept(flying, n)
			}
		}
		return result{"the requests were never sent", true}
	}},
}

// onTemporal starts a server and a worker, and sends the commands that follow there.
func (r *rig) onTemporal() *temporaltest.Server {
	server := temporaltest.Start(r)
	r.env = append(r.env, "TEMPORAL_ADDRESS="+server.Address)
	r.start(r.command("worker", "--concurrency", "2"))
	return server
}

// noise returns a text that has about the given size once it is compressed.
func noise(size int) string {
	var text strings.Builder
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	for both := io.MultiWriter(&text, packer); packed.Len() < size; {
		_, _ = io.WriteString(both, rand.Text()) // buffers take it all
	}
	return text.String()
}
