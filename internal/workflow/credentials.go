package workflow

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/secret"
)

// A credential that is written out in a file is kept out of the bundle, which is stored.

// CredentialRule is the rule of the finding that a confined workflow has a credential written out.
const CredentialRule = "credential"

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
	webhook := f.key == "with" && key == "url" && (isSecretURL(literal) || isMask(literal))
	if secret.Is(key, literal) || key == "authorization" || key == "cookie" || webhook {
		if name := d.withhold(n, literal); name != "" {
			return expansion{text: d.bundle.Mark.Ref(name)}
		}
	}
	return expanded
}

// isSecretURL reports whether an address is plainly a credential. A long random word alone is not
// enough, since it may be the id of something.
func isSecretURL(address string) bool {
	if parsed, err := url.Parse(address); err == nil {
		if _, hasPassword := parsed.User.Password(); hasPassword {
			return true
		}
	}
	address = strings.ToLower(address)
	says := func(word string) bool { return strings.Contains(address, word) }
	random := func(word string) bool { return len(word) >= 20 && strings.ContainsFunc(word, unicode.IsDigit) }
	words := strings.FieldsFunc(address, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.ContainsFunc([]string{"hook", "key=", "token=", "secret=", "sig="}, says) && slices.ContainsFunc(words, random)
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
			if !isMask(credential.Value) && strings.Contains(text, credential.Value) {
				l.report.Warnf(credential.Pos, "provider", "this credential is also written elsewhere in the files, where a run would store it").
					Hintf("keep it in an environment variable, and write ${NAME}")
			}
		}
	}
}

func (l *loader) refuseCredentials() {
	for _, credential := range l.withheld {
		l.report.Errorf(credential.Pos, CredentialRule, "a published workflow is stored, so it may not hold a credential").
			Hintf("write ${NAME}, set that variable for the server, and list it under server.allow_env in config.yaml")
	}
}
