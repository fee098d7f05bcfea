package workflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/secret"
)

// secrecy says which variables in a text stay references.
type secrecy int

const (
	revealSecrets   secrecy = iota // none: the text is a number or a name, which loading itself needs
	hideSecrets                    // those named like secrets
	hideAll                        // as in a script's env
	hideCredentials                // all, and they are secrets whatever they look like
)

// expansion is text with its ${ENV} filled in.
type expansion struct {
	text   string
	edits  []edit
	failed bool
}

// edit maps a replacement in expanded text back to what was written.
type edit struct{ start, end, writtenStart, writtenEnd int }

func original(edits []edit, offset int) int {
	for _, e := range slices.Backward(edits) {
		if offset >= e.end {
			return e.writtenEnd + offset - e.end
		} else if offset >= e.start {
			return e.writtenStart
		}
	}
	return offset
}

// expand fills in ${NAME} and ${NAME:-default}. A variable's value is never scanned again.
func (d *decoder) expand(n *document.Node, mode secrecy) expansion {
	var result expansion
	var b strings.Builder
	for at := 0; at < len(n.Text); {
		skip := strings.IndexByte(n.Text[at:], '$')
		if skip < 0 {
			skip = len(n.Text) - at
		}
		b.WriteString(n.Text[at : at+skip])
		if at += skip; at == len(n.Text) {
			break
		}
		text, length, unset := d.variable(n.Text[at:], mode, 0)
		if unset != "" && (mode < hideAll || !d.bundle.ProviderReplaced || !slices.Contains(d.path, "provider")) {
			result.failed = true
			d.reportUnset(n.PosAt(at), unset)
		}
		if text != "$" || length > 1 {
			result.edits = append(result.edits, edit{b.Len(), b.Len() + len(text), at, at + length})
		}
		b.WriteString(text)
		at += length
	}
	result.text = b.String()
	return result
}

func (d *decoder) reportUnset(at diag.Pos, name string) {
	if c := d.confinement(); c != nil && !slices.Contains(c.Env, name) {
		d.report.Errorf(at, "unset-variable", "a published workflow may not read the environment variable %q", name).
			Hintf("list it under server.allow_env in config.yaml, or write $${%s} for the text itself", name)
		return
	}
	d.report.Errorf(at, "unset-variable", "the environment variable %q is not set", name).
		Hintf("set it, give a default as ${%s:-default}, or write $${%[1]s} for the text itself", name)
}

// variable reads what follows a "$", and returns its value, its length, and any unset name in it.
func (d *decoder) variable(text string, mode secrecy, depth int) (content string, length int, unset string) {
	const longest, deepest = 4096, 10
	if strings.HasPrefix(text, "$${") && !strings.HasPrefix(text, "$${{") {
		return "${", 3, ""
	}
	text = text[:min(len(text), longest)]
	end := strings.IndexAny(text[min(2, len(text)):], ":{}\n") + 2
	if !strings.HasPrefix(text, "${") || end <= 2 || depth > deepest || !strings.Contains(text, "}") {
		return "$", 1, ""
	}
	name := text[2:end]
	switch {
	case text[end] == '}':
		if content, set := d.lookup(name, mode); set {
			return content, end + 1, ""
		}
		return "", end + 1, name
	case !strings.HasPrefix(text[end:], ":-"):
		return "$", 1, ""
	}
	var fallback strings.Builder
	for end += 2; end < len(text) && text[end] != '}'; end += length {
		piece, missing := text[end:end+1], ""
		if length = 1; piece == "$" {
			piece, length, missing = d.variable(text[end:], mode, depth+1)
		}
		if fallback.WriteString(piece); missing != "" {
			unset = missing
		}
	}
	if end >= len(text) {
		return "${", 2, ""
	}
	if content, set := d.lookup(name, mode); set {
		return content, end + 1, ""
	}
	return fallback.String(), end + 1, unset
}

// lookup returns a variable's value, or the reference to it, and pins the one or the other.
func (d *decoder) lookup(name string, mode secrecy) (string, bool) {
	b := d.bundle
	if d.outside != nil {
		content, set := d.outside.LookupEnv(name)
		hidden := content != "" && (mode >= hideAll || mode == hideSecrets && secret.Is(name, content))
		if hidden && !slices.Contains(b.Secrets, name) {
			b.Secrets = append(b.Secrets, name)
		} else if set && !hidden {
			b.Env[name] = content
		}
		if hidden && mode == hideCredentials && !slices.Contains(b.Credentials, name) {
			b.Credentials = append(b.Credentials, name)
		}
	}
	content, pinned := b.Env[name]
	if slices.Contains(b.Secrets, name) && (!pinned || mode >= hideAll || mode == hideSecrets && secret.Is(name, content)) {
		return b.Mark.Ref(name), true
	}
	return content, pinned
}

// text reads a scalar as text in which secrets are references.
func (d *decoder) text(n *document.Node, f field) expansion {
	if !f.is("secret") {
		return d.expand(n, hideSecrets)
	}
	key, mode := strings.ToLower(d.path[len(d.path)-1]), hideCredentials
	if f.key == "env" && !secret.Is(key, "") {
		mode = hideAll
	}
	expanded := d.expand(n, mode)
	literal := strings.TrimSpace(expanded.text)
	if key == f.key {
		expanded.text = literal // a key kept in its own file ends in a line break
	}
	if secret.Is(key, literal) || key == "authorization" || key == "cookie" {
		if name := d.withhold(n, literal); name != "" {
			return expansion{text: d.bundle.Mark.Ref(name)}
		}
	}
	return expanded
}

// withhold keeps a credential that is written out in a file from being pinned with that file. The
// pinned text has a mask of the same length, and a resume reads the credential from the file again.
func (d *decoder) withhold(n *document.Node, literal string) (name string) {
	from, to := n.SourceOffset(0), n.SourceOffset(len(n.Text))
	pinned := d.bundle.Files[n.Pos.File]
	if len(literal) < secret.Shortest || hasSyntax(literal) || d.bundle.Mark.In([]byte(literal)) {
		return ""
	}
	if from < to && to <= len(pinned) {
		mask := []byte(pinned[from:to])
		for i, c := range mask {
			if c > ' ' {
				mask[i] = 'x'
			}
		}
		d.bundle.Files[n.Pos.File] = pinned[:from] + string(mask) + pinned[to:]
	}
	d.withheld = append(d.withheld, Text{literal, n.Pos})
	name = strings.NewReplacer("{", "", "}", "", `"`, "", `\`, "/").Replace(fmt.Sprintf("%s in %s", strings.Join(d.path, "."), n.Pos.File))
	for _, taken := d.program.Literals[name]; taken; _, taken = d.program.Literals[name] {
		name += "+"
	}
	d.program.Literals[name] = literal
	return name
}

func isMask(text string) bool { return strings.Trim(text, "x \n") == "" }

// warnOfCopies reports each withheld credential that the pinned files hold all the same.
func (l *loader) warnOfCopies() {
	for _, credential := range l.withheld {
		for _, text := range l.bundle.Files {
			if l.outside != nil && !isMask(credential.Value) && strings.Contains(text, credential.Value) {
				l.report.Warnf(credential.Pos, "provider", "this credential is also written elsewhere in the files, where a run would store it").
					Hintf("keep it in an environment variable, and write ${NAME}")
			}
		}
	}
}

// data returns a copy of free-form data with its !file tags and ${ENV} filled in.
func (d *decoder) data(n *document.Node) *document.Node {
	if !d.spend(n) {
		return &document.Node{Kind: n.Kind, Pos: n.Pos}
	}
	filled := *n
	if n.File {
		d.include(n, d.path[len(d.path)-1] == "description", func(content *document.Node) { filled = *d.data(content) })
		return &filled
	}
	if _, isText := n.Typed.(string); isText {
		filled.Text = d.expand(n, hideSecrets).text
		filled.Typed = filled.Text
	}
	filled.Items, filled.Entries = slices.Clone(n.Items), slices.Clone(n.Entries)
	for i, item := range n.Items {
		filled.Items[i] = d.data(item)
	}
	for i, entry := range n.Entries {
		d.below(entry.Key, func() { filled.Entries[i].Value = d.data(entry.Value) })
	}
	return &filled
}

// LookupEnv answers as the environment did when the bundle was made, with a stand-in for a secret.
func (b *Bundle) LookupEnv(name string) (string, bool) {
	if content, pinned := b.Env[name]; pinned {
		return content, true
	}
	return "secret", slices.Contains(b.Secrets, name)
}
