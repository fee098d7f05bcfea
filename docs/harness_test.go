// Package docs_test holds the manual and the examples to what the program does.
// CONTRIBUTING.md lists the words that a code block's fence may carry.
package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/conductor/conductor/internal/cli"
)

// TestMain puts this binary on PATH as conductor, which spares a build.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"conductor": func() { os.Exit(cli.Main()) }})
}

// desk is a scratch folder to run commands in, with a state folder of its own.
type desk struct {
	dir string
	env []string
}

func newDesk(t *testing.T) *desk {
	t.Helper()
	d := &desk{dir: t.TempDir()}
	must(t, os.CopyFS(filepath.Join(d.dir, "examples"), os.DirFS("../examples")))
	must(t, os.CopyFS(d.dir, os.DirFS("testdata/files")))
	// The commands get neither the developer's keys nor their home folder.
	home := t.TempDir()
	d.env = []string{"HOME=" + home, "USERPROFILE=" + home, "CONDUCTOR_HOME=" + home, "GOCACHE=off"}
	for _, name := range []string{"PATH", "PATHEXT", "SystemRoot", "TEMP"} {
		d.env = append(d.env, name+"="+os.Getenv(name))
	}
	return d
}

func (d *desk) write(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join(d.dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o700))
}

// conductor runs the program, which must exit with the code want.
func (d *desk) conductor(t *testing.T, want int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	command := exec.CommandContext(t.Context(), "conductor", args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = d.dir, d.env, &out, &errOut
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	if code := command.ProcessState.ExitCode(); code != want {
		t.Fatalf("conductor %q: exit %d, want %d\n%s%s", args, code, want, &out, &errOut)
	}
	return out.String(), errOut.String()
}

var (
	commandLine = regexp.MustCompile(`(?m)(?:^[#$ ]*|[|&] +)(?:[A-Z_]+=\S+ +)*(?:conductor|go run \./cmd/conductor) (.*)$`)
	shellWord   = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	quotedPart  = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
	exitComment = regexp.MustCompile(`# exit (\d+)$`)
)

// command is a call of conductor in a shell's text.
type command struct {
	args []string
	exit int
}

func commandsIn(text string) (commands []command) {
	for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		var c command
		for _, word := range shellWord.FindAllString(line[1], -1) {
			if strings.ContainsAny(word[:1], "#|&<>") {
				break
			}
			c.args = append(c.args, quotedPart.ReplaceAllString(word, "$1$2"))
		}
		if code := exitComment.FindStringSubmatch(line[1]); code != nil {
			c.exit, _ = strconv.Atoi(code[1])
		}
		commands = append(commands, c)
	}
	return commands
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
