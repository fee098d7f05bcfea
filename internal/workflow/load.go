package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/secret"
)

// Limits on everything that one workflow loads.
const (
	MaxFiles = 5000
	maxBytes = 8 * document.MaxBytes
)

// MainFile is the workflow of a folder.
const MainFile = "workflow.yaml"

// Program is a workflow with all the workflows that it calls.
type Program struct {
	Workflows []*Workflow // the root comes first
	Bundle    *Bundle
	// Literals are the credentials that are written out in the files, which Bundle leaves out.
	Literals map[string]string
	// Refusals are what the files ask for and this version, or this machine, does not have.
	Refusals []diag.Finding
	// Models maps the library's tiers.
	Models library.Models
	// Skills are the library's, by name. They are read only if a template chooses among them.
	Skills map[string]Skill
}

// Root returns the workflow that a run starts in.
func (p *Program) Root() *Workflow { return p.Workflows[0] }

// Workflow returns the workflow that was loaded from a path, or nil.
func (p *Program) Workflow(path string) *Workflow {
	for _, w := range p.Workflows {
		if w.Path == path {
			return w
		}
	}
	return nil
}

// Bundle is all that loading read from outside. A run pins it, and so continues alike from any
// shell, whatever has happened to the files since.
type Bundle struct {
	Root    string              `json:"root"`
	Dir     string              `json:"dir"` // the working directory, which relative paths start from
	Home    string              `json:"home,omitempty"`
	Library string              `json:"library,omitempty"`
	Files   map[string]string   `json:"files"`
	Folders map[string][]string `json:"folders,omitempty"`
	Env     map[string]string   `json:"env,omitempty"`
	Secrets []string            `json:"secrets,omitempty"` // variables that were set, and stay references
	// Credentials are those of Secrets that stand where only a credential would.
	Credentials []string    `json:"credentials,omitempty"`
	Mark        secret.Mark `json:"mark"`
	// ProviderReplaced says that the files' providers will not be used, nor their credentials needed.
	ProviderReplaced bool `json:"provider_replaced,omitempty"`
}

// Abs returns the absolute form of a path that starts from the working directory.
func (b *Bundle) Abs(path string) string { return b.Resolve(b.Dir, path) }

// Resolve returns the path that someone in dir means, who may start it with "~".
func (b *Bundle) Resolve(dir, path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path)+"/", "~/"); ok && b.Home != "" {
		return filepath.Join(b.Home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Outside is the machine that a workflow is first loaded on.
type Outside struct {
	Dir              string
	Library          string // in place of the one that would be found
	LookupEnv        func(name string) (string, bool)
	Mark             secret.Mark // a new one if empty
	ProviderReplaced bool

	confined *Confinement
}

// Load reads a workflow file, or a folder's main file, and all that it names. Every mistake goes
// to the report; the program is nil if not even the first file could be read as YAML, or if it is
// all too large.
func Load(path string, outside Outside, report *diag.Report) *Program {
	bundle := &Bundle{
		Root: filepath.Clean(path), Dir: outside.Dir, Mark: outside.Mark, ProviderReplaced: outside.ProviderReplaced,
		Files: map[string]string{}, Folders: map[string][]string{}, Env: map[string]string{},
	}
	if bundle.Mark == "" {
		bundle.Mark = secret.NewMark()
	}
	if bundle.Home, _ = outside.LookupEnv("HOME"); bundle.Home == "" {
		bundle.Home, _ = outside.LookupEnv("USERPROFILE")
	}
	if info, err := os.Stat(bundle.Abs(path)); err == nil && info.IsDir() {
		bundle.Root = filepath.Join(path, MainFile)
	}
	bundle.Library = findLibrary(bundle, outside.Library)
	return load(bundle, &outside, report)
}

// Load reads the workflow from the bundle alone.
func (b *Bundle) Load(report *diag.Report) *Program {
	copied := *b
	copied.Files = maps.Clone(b.Files)
	return load(&copied, nil, report)
}

type loader struct {
	bundle   *Bundle
	outside  *Outside // nil when everything comes from the bundle
	program  *Program
	report   *diag.Report
	nodes    int
	withheld []Text // credentials that are written out
	bytes    int
	excess   *diag.Finding // the limit that stopped the loading
	refused  map[diag.Finding]bool
	agents   map[string]*library.Agent // those of the library that have been read
	shelf    shelf
}

func load(bundle *Bundle, outside *Outside, report *diag.Report) *Program {
	if report.Sources == nil {
		report.Sources = map[string]string{}
	}
	l := &loader{
		bundle: bundle, outside: outside, report: report, refused: map[diag.Finding]bool{}, shelf: newShelf(), agents: map[string]*library.Agent{},
		program: &Program{Bundle: bundle, Literals: map[string]string{}},
	}
	before := *report
	if outside != nil {
		l.checkLibrary(outside.Library)
	}
	if bundle.Library != "" {
		l.program.Models = l.library().Models()
	}
	root := l.workflow(bundle.Root, diag.Pos{File: bundle.Root}, nil)
	if l.excess != nil {
		*report = before // whatever was not read would be reported as missing
		report.Errorf(l.excess.Pos, l.excess.Rule, "%s", l.excess.Message)
		return nil
	} else if root == nil {
		return nil
	}
	if l.confinement() != nil {
		l.refuseCredentials()
	} else {
		l.warnOfCopies()
	}
	return l.program
}

// workflow loads a file once, however many steps call it. Its skills and plugins are therefore
// settled under the runtime of its first caller, which is nil for the root.
func (l *loader) workflow(path string, from diag.Pos, caller *Runtime) *Workflow {
	if loaded := l.program.Workflow(path); loaded != nil {
		return loaded
	}
	text, err := l.read(path)
	if err != nil {
		l.report.Errorf(from, "file", "cannot read the workflow %q: %v", path, err)
		return nil
	}
	root := document.Parse(path, text, l.report)
	if root == nil {
		return nil
	}
	if root.Kind != document.Map {
		l.report.Errorf(root.Pos, "type", "a workflow file is a map with the keys \"workflow\" and \"agents\", but this holds %s", root.Describe()).
			Hintf(`"conductor init NAME" writes one to start from`)
		return nil
	}
	w := &Workflow{Path: path, File: l.bundle.Abs(path), steps: map[string]*Step{}}
	l.program.Workflows = append(l.program.Workflows, w)
	d := &decoder{loader: l, templates: &w.Templates}
	d.decode(root, reflect.ValueOf(w).Elem(), field{})
	for _, step := range slices.Backward(w.Steps()) {
		w.steps[step.Name.Value] = step
	}
	runtime := w.Runtime
	if caller != nil {
		runtime = runtime.Over(*caller)
	}
	l.equip(w, &runtime)
	for _, step := range w.AllSteps() {
		if step.Child != nil && step.Child.Path.Value != "" {
			step.Child.Workflow = l.child(step.Child.Path, &runtime)
		}
	}
	return w
}

func (l *loader) child(ref Text, caller *Runtime) *Workflow {
	path := l.bundle.Resolve(filepath.Dir(ref.Pos.File), ref.Value)
	if !l.mayName(ref.Pos, path) && path != l.bundle.Root && !within(filepath.Join(l.bundle.Library, "workflows"), l.bundle.Abs(path)) {
		l.report.Errorf(ref.Pos, "file", "cannot read the workflow %q: %v", path, errConfined)
		return nil
	}
	for _, candidate := range []string{path, filepath.Join(path, MainFile)} {
		if _, err := l.read(candidate); err == nil {
			return l.workflow(candidate, ref.Pos, caller)
		}
	}
	if extension := filepath.Ext(path); strings.Contains(ref.Value, "@") || !strings.ContainsAny(ref.Value, `/\`) && extension != ".yaml" && extension != ".yml" {
		l.notOffered(ref.Pos, fmt.Sprintf("a workflow from a registry (%q)", ref.Value), "copy the file beside this one and name it by its path")
		return nil
	}
	return l.workflow(path, ref.Pos, caller)
}

// notOffered warns of something that a run would have to refuse.
func (l *loader) notOffered(pos diag.Pos, what, instead string) {
	l.refuse(l.report.Warnf(pos, "not-offered", "%s is not offered in this version", what), instead)
}

// refuse makes a warning stop a run.
func (l *loader) refuse(finding *diag.Finding, hint string) {
	if finding.Hint = hint; !l.refused[*finding] {
		l.refused[*finding] = true
		l.program.Refusals = append(l.program.Refusals, *finding)
	}
}

// read returns a file's text, and pins it.
func (l *loader) read(path string) (string, error) {
	if _, pinned := l.bundle.Files[path]; pinned && l.report.Sources[path] != "" {
		return l.report.Sources[path], nil
	}
	text, pinned := l.bundle.Files[path]
	if !pinned && l.outside == nil {
		return "", fs.ErrNotExist
	}
	if !pinned && !l.mayRead(path) {
		return "", errConfined
	}
	if !pinned {
		var err error
		if text, err = document.ReadFile(l.bundle.Abs(path)); err != nil {
			return "", err
		}
		if l.bytes += len(text); len(l.bundle.Files) >= MaxFiles || l.bytes > maxBytes {
			err = fmt.Errorf("a workflow may load at most %d files and %d MiB", MaxFiles, maxBytes>>20)
			l.excess = cmp.Or(l.excess, &diag.Finding{Pos: diag.Pos{File: l.bundle.Root}, Rule: "file", Message: fmt.Sprintf("cannot read %q: %v", path, err)})
			return "", err
		}
		l.bundle.Files[path] = text
	}
	l.report.Sources[path] = text
	return text, nil
}

// filesIn lists the small files below a folder, leaving out hidden ones, and pins the list.
func (l *loader) filesIn(dir string) []string {
	const most, largest = 500, 1 << 20
	names, pinned := l.bundle.Folders[dir]
	if pinned || !l.mayRead(dir) {
		return names
	}
	_ = fs.WalkDir(os.DirFS(l.bundle.Abs(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := err != nil || name != "." && strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"
		switch {
		case len(names) == most:
			return fs.SkipAll
		case hidden && entry != nil && entry.IsDir():
			return fs.SkipDir
		case !hidden:
			if info, err := os.Stat(filepath.Join(l.bundle.Abs(dir), name)); err == nil && info.Mode().IsRegular() && info.Size() <= largest {
				names = append(names, name)
			}
		}
		return nil
	})
	l.bundle.Folders[dir] = names
	return names
}

// glob lists the paths below a folder that match a pattern, in order, and pins the list. Unlike in
// a shell, "*" matches a leading dot.
func (l *loader) glob(dir, pattern string) []string {
	key := dir + "|" + pattern
	paths, pinned := l.bundle.Folders[key]
	if pinned || !l.mayRead(dir) {
		return paths
	}
	names, _ := fs.Glob(os.DirFS(l.bundle.Abs(dir)), pattern) // only a bad pattern is an error
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	l.bundle.Folders[key] = paths
	return paths
}

// exists reports whether there is a file or folder at a path, and pins the answer.
func (l *loader) exists(path string) bool {
	key := path + "|"
	if _, pinned := l.bundle.Folders[key]; !pinned && l.mayRead(path) {
		if _, err := os.Stat(l.bundle.Abs(path)); err == nil {
			l.bundle.Folders[key] = []string{}
		}
	}
	_, found := l.bundle.Folders[key]
	return found
}

// include hands on the content of a !file: as text, or as the list or map that it spells.
func (d *decoder) include(n *document.Node, asText bool, use func(*document.Node)) {
	path := d.bundle.Resolve(filepath.Dir(n.Pos.File), d.expand(n, revealSecrets).text)
	text, err := "", errConfined
	if d.mayName(n.Pos, path) {
		text, err = d.read(path)
	}
	if slices.Contains(d.including, path) {
		err = errors.New("it includes itself, through " + strings.Join(d.including, ", "))
	} else if len(d.including) >= 32 {
		err = errors.New("!file is nested more than 32 levels deep")
	}
	if err != nil {
		d.report.Errorf(n.Pos, "file", "cannot read %q: %v", path, err)
		return
	}
	content := document.Whole(path, text)
	if !asText {
		report := d.report
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) {
			report = &diag.Report{} // it may well be prose
		}
		if parsed := document.Parse(path, text, report); parsed != nil && (parsed.Kind != document.Scalar || parsed.File) {
			content = parsed
		}
	}
	d.including = append(d.including, path)
	use(content)
	d.including = d.including[:len(d.including)-1]
}

// spend counts a node against the limits, which files that include files could otherwise multiply.
func (d *decoder) spend(n *document.Node) bool {
	within := func() bool { return d.nodes <= document.MaxNodes && d.bytes <= maxBytes }
	if !within() {
		return false
	}
	d.nodes, d.bytes = d.nodes+1, d.bytes+len(n.Text)
	if !within() {
		d.excess = cmp.Or(d.excess, d.report.Errorf(n.Pos, "yaml", "with its files included, the workflow holds more than %d values or %d MiB", document.MaxNodes, maxBytes>>20))
	}
	return within()
}
