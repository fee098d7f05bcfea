package limits

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// The caps on each process. Processor time, unlike the clock's, does not grow on a busy machine.
const (
	memoryCap = 1536 // MiB
	timeCap   = 60   // seconds
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

var given = flag.String("conductor", "", "the absolute path of the binary to try (default: build this checkout's)")

// limit is a case: its attempt must work with the size most, and be refused with one more.
type limit struct {
	row     string // how its row in the manual starts
	most    int
	unit    int    // of most, where that is not one
	refusal string // what is printed past the limit
	gentle  bool   // past the limit something is cut, and the command still succeeds
	attempt func(r *rig, n int) result
}

type result struct {
	output string
	failed bool
}

// rig is a scratch folder in which conductor runs.
type rig struct {
	*testing.T
	binary, dir string
	env         []string
	stdin       string
}

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds conductor, and gives it large files")
	}
	binary := *given
	if binary == "" {
		binary = filepath.Join(t.TempDir(), "conductor")
		if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../../cmd/conductor").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	for _, l := range allLimits() {
		t.Run(l.row, func(t *testing.T) {
			t.Parallel()
			size := l.most * max(l.unit, 1)
			at := l.attempt(&rig{T: t, binary: binary, dir: t.TempDir()}, size)
			if at.failed || strings.Contains(at.output, l.refusal) {
				t.Errorf("at the limit: %.1000s", at.output)
			}
			past := l.attempt(&rig{T: t, binary: binary, dir: t.TempDir()}, size+1)
			if past.failed == l.gentle || !strings.Contains(past.output, l.refusal) || past.failed && len(past.output) > 8*kib {
				t.Errorf("past the limit, want %q in a short message; got %d bytes: %.1000s", l.refusal, len(past.output), past.output)
			}
		})
	}
}

func TestTheManualStatesWhatIsTried(t *testing.T) {
	manual, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range allLimits() {
		want := strconv.Itoa(l.most) + map[int]string{kib: " KiB", mib: " MiB"}[l.unit]
		_, row, _ := strings.Cut(string(manual), "| "+l.row)
		row, _, _ = strings.Cut(row, "\n")
		if cells := strings.Split(strings.ReplaceAll(row, ",", ""), " | "); len(cells) < 2 || !strings.Contains(" "+cells[1]+" ", " "+want+" ") {
			t.Errorf("no row %q gives %s", l.row, want)
		}
	}
}

func (r *rig) write(name, content string) {
	r.Helper()
	path := filepath.Join(r.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		r.Fatal(err)
	} else if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) command(args ...string) *exec.Cmd {
	capped := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$0" "$@"`, memoryCap*kib, timeCap)
	cmd := exec.CommandContext(r.Context(), "sh", append([]string{"-c", capped, r.binary}, args...)...)
	cmd.Dir = r.dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(r.dir, "home"), "GOMAXPROCS=2"}, r.env...)
	return cmd
}

// conductor runs a command, which must end by itself and not by a cap or a panic.
func (r *rig) conductor(args ...string) result {
	r.Helper()
	cmd := r.command(args...)
	cmd.Stdin = strings.NewReader(r.stdin)
	out, err := cmd.CombinedOutput()
	state := cmd.ProcessState
	if state == nil || state.ExitCode() < 0 || bytes.Contains(out, []byte("\ngoroutine ")) {
		r.Fatalf("conductor %.80q crashed, or met a cap (%v): %.300s", args, err, out)
	}
	r.Logf("%.1f s of processor time", (state.UserTime() + state.SystemTime()).Seconds())
	return result{string(out), err != nil}
}

// flow writes a workflow that starts at the step "a".
func (r *rig) flow(rest string) string {
	r.write("w.yaml", "workflow: {name: w, entry_point: a}\n"+rest)
	return "w.yaml"
}

func (r *rig) validate(steps string) result {
	return r.conductor("validate", r.flow("agents: ["+steps+"]\n"))
}

func (r *rig) run(steps string, flags ...string) result {
	return r.conductor(append([]string{"run", "-q", r.flow("agents: [" + steps + "]\n")}, flags...)...)
}

// start starts a command that goes on until the case is over.
func (r *rig) start(cmd *exec.Cmd) {
	r.Helper()
	r.must(cmd.Start())
	r.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

func (r *rig) succeed(got result) string {
	r.Helper()
	if got.failed {
		r.Fatalf("it failed: %.1000s", got.output)
	}
	return got.output
}

// cut is the refusal of the limits past which conductor leaves something out and says nothing.
const cut = "something is left out"

func cutUnless(whole bool) result {
	if whole {
		return result{output: "it is whole"}
	}
	return result{output: cut}
}

// kept judges how much is left of what was sent, which is at most one past the limit.
func (r *rig) kept(left, sent int) result {
	r.Helper()
	if left != sent && left != sent-1 {
		r.Fatalf("%d of %d are left", left, sent)
	}
	return cutUnless(left == sent)
}

// longestRun measures the text that a case has made of "Z".
func longestRun(text string) (longest int) {
	for run := range strings.FieldsFuncSeq(text, func(c rune) bool { return c != 'Z' }) {
		longest = max(longest, len(run))
	}
	return longest
}

func nested(open, inside, shut string, n int) string {
	return strings.Repeat(open, n) + inside + strings.Repeat(shut, n)
}

// padded fills a text up to a size with a YAML comment.
func padded(text string, size int) string { return text + "#" + strings.Repeat("x", size-len(text)-1) }
