package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/check"
	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/workflow"
)

func (a *app) libraryCommands() []*cobra.Command {
	return []*cobra.Command{a.compileCommand(), a.importCommand()}
}

// validateLibrary checks the library that a path names, with its workflows. It returns false if the
// path names none. An empty path means the library of the working directory.
func (a *app) validateLibrary(path string, report *diag.Report) (handled bool) {
	if slices.Contains(library.Disk(a.dir).List(path), workflow.MainFile) && path != "" {
		return false
	}
	dir := a.findLibrary(path)
	if dir == "" {
		return false
	}
	lib := a.loadLibrary(dir, report)
	if err := a.checkAsSteps(lib, report); err != nil {
		report.Errorf(diag.Pos{File: dir}, "file", "cannot check the agents as steps: %v", err)
	}
	outside := a.outside()
	outside.Library = dir // a library in a folder of another name would not be found
	for _, file := range lib.Workflows {
		loadWith(file, outside, check.Options{Provider: os.Getenv("CONDUCTOR_PROVIDER"), Actions: installedActions}, report)
	}
	return true
}

// findLibrary returns the library that a path is or holds, or "". For an empty path it looks from
// the working directory upward.
func (a *app) findLibrary(path string) string {
	disk := library.Disk(a.dir)
	if path == "" {
		found := library.Find(disk, a.dir)
		if relative, err := filepath.Rel(a.dir, found); err == nil && found != "" {
			return relative
		}
		return found
	}
	if inside := filepath.Join(path, library.Folder); library.Is(disk, inside) {
		return inside
	}
	if info, err := os.Stat(disk.Abs(path)); library.Is(disk, path) || err == nil && info.IsDir() && filepath.Base(path) == library.Folder {
		return filepath.Clean(path)
	}
	return ""
}

func (a *app) loadLibrary(dir string, report *diag.Report) *library.Library {
	return library.Reader{Dir: dir, Source: library.Disk(a.dir), Report: report, StepKeys: workflow.AgentKeys(), Providers: provider.Names()}.Load()
}

// checkAsSteps finds the mistakes in the keys that only workflows use, such as "retry", by loading
// a workflow that uses every agent that has some.
func (a *app) checkAsSteps(lib *library.Library, report *diag.Report) error {
	reader, steps := library.Reader{Dir: lib.Dir, Source: library.Disk(a.dir), Report: &diag.Report{}}, ""
	for i, name := range reader.AgentNames() {
		if agent := reader.Agent(name); agent != nil && len(agent.Step) > 0 {
			steps += fmt.Sprintf("- {name: s%d, uses: %q, skills: []}\n", i, name)
		}
	}
	if steps == "" {
		return nil
	}
	dir, err := os.MkdirTemp("", "conductor-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, workflow.MainFile)
	if err := os.WriteFile(path, []byte("workflow: {name: w, entry_point: s0}\nagents:\n"+steps), 0o600); err != nil {
		return err
	}
	var loaded diag.Report
	workflow.Load(path, workflow.Outside{Dir: a.dir, Library: lib.Dir, LookupEnv: os.LookupEnv, ProviderReplaced: true}, &loaded)
	known := report.Findings()
	for _, f := range loaded.Findings() {
		if f.File != path && !slices.ContainsFunc(known, func(k diag.Finding) bool { return k.Pos == f.Pos && k.Rule == f.Rule }) {
			report.Add(f.Severity, f.Pos, f.Rule, "%s", f.Message).Hint = f.Hint
			if _, shown := report.Sources[f.File]; !shown {
				report.Sources[f.File] = loaded.Sources[f.File]
			}
		}
	}
	return nil
}
