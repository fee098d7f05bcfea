// Package secret keeps credentials out of the store and the logs.
//
// Everything but the code that carries out a request sees a secret as a reference, such as
// ${API_KEY#4071...}. The digits are a random mark of the run, which no model, tool or script is
// ever shown, so their text cannot forge a reference and have it resolved. A secret found in a
// result is replaced by its reference, so it still reaches a later step intact.
package secret

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/value"
)

// Shortest is the length below which a value is not looked for in results: it would match by chance.
const Shortest = 8

// Mark tells the references of one run from text that only looks like them.
type Mark string

// NewMark returns a mark that cannot be guessed. It is all digits, to survive a change of case.
func NewMark() Mark {
	n, _ := rand.Int(rand.Reader, big.NewInt(1e18)) // crypto/rand does not fail
	return Mark(fmt.Sprintf("%018d", n))
}

// Ref returns the reference to a secret.
func (m Mark) Ref(name string) string { return "${" + name + "#" + string(m) + "}" }

// In reports whether text may hold a reference.
func (m Mark) In(text []byte) bool { return bytes.Contains(text, []byte(m)) }

// Show rewrites references as people write them: ${API_KEY}.
func (m Mark) Show(text string) string { return strings.ReplaceAll(text, "#"+string(m)+"}", "}") }

// Keeper holds the values of a run's secrets, in memory only.
type Keeper struct {
	mark      Mark
	values    map[string]string
	hidden    []string // every spelling of every secret, the longest first
	redactor  *strings.Replacer
	reference *regexp.Regexp
}

// NewKeeper returns a keeper that can resolve any of values. It redacts those that are named
// like secrets, and those in also.
func NewKeeper(mark Mark, values map[string]string, also []string) *Keeper {
	k := &Keeper{mark: mark, values: values, reference: regexp.MustCompile(`\$\{([^{}"]+)#` + string(mark) + `\}`)}
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if content := values[name]; len(content) >= Shortest && (Is(name, content) || slices.Contains(also, name)) {
			for _, spelling := range spellings(content) {
				names[spelling] = cmp.Or(names[spelling], name)
			}
		}
	}
	// The longest first, so that a secret which holds another is replaced whole.
	k.hidden = slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, spelling := range k.hidden {
		pairs = append(pairs, spelling, mark.Ref(names[spelling]))
	}
	k.redactor = strings.NewReplacer(pairs...)
	return k
}

// spellings returns a secret as it is, and as the usual writers of JSON escape it: output is
// redacted before it is parsed.
func spellings(content string) []string {
	ascii := value.ASCII(inJSON(content))
	forHTML, _ := json.Marshal(content) // a string
	return []string{content, inJSON(content), ascii, strings.ReplaceAll(ascii, "/", `\/`), string(forHTML[1 : len(forHTML)-1])}
}

// Resolve returns a copy of plain data in which every reference is replaced by its value.
func Resolve[T any](k *Keeper, data T) (T, error) {
	text, err := json.Marshal(data)
	if err != nil || !k.mark.In(text) {
		return data, err
	}
	text = k.reference.ReplaceAllFunc(text, func(ref []byte) []byte {
		var name string
		_ = json.Unmarshal(fmt.Appendf(nil, `"%s"`, k.reference.FindSubmatch(ref)[1]), &name) // a broken name has no value
		content, set := k.values[name]
		if !set {
			err = fmt.Errorf("the environment variable %q is not set; a run does not store secrets, so set it again", name)
		}
		return []byte(inJSON(content))
	})
	if err != nil {
		return data, err
	}
	var resolved T
	err = json.Unmarshal(text, &resolved)
	return resolved, err
}

// inJSON returns text as it stands between the quotes of a JSON string.
func inJSON(text string) string {
	quoted := value.JSON(text)
	return quoted[1 : len(quoted)-1]
}

// Mark returns the mark of its references.
func (k *Keeper) Mark() Mark { return k.mark }

// Redact replaces secrets by their references.
func (k *Keeper) Redact(text string) string {
	if len(k.hidden) == 0 {
		return text
	}
	return k.redactor.Replace(text)
}

// Stream redacts text which arrives in pieces.
type Stream struct {
	keeper *Keeper
	held   string
}

// Stream begins a text.
func (k *Keeper) Stream() *Stream { return &Stream{keeper: k} }

// Next redacts a piece. It holds back an ending that may be the start of a secret, until a later
// piece settles it.
func (s *Stream) Next(piece string) string {
	text := s.held + piece
	cut := s.keeper.settled(text)
	s.held = text[cut:]
	return s.keeper.Redact(text[:cut])
}

// Rest returns what is held back. Of a text that broke off, that may be half a secret.
func (s *Stream) Rest() string { return s.keeper.Redact(s.held) }

// settled returns how much of text is redacted alike whatever follows it.
func (k *Keeper) settled(text string) int {
	for at := 0; at < len(text); at++ {
		for _, spelling := range k.hidden {
			if strings.HasPrefix(text[at:], spelling) {
				at += len(spelling) - 1
				break
			} else if strings.HasPrefix(spelling, text[at:]) {
				return at
			}
		}
	}
	return len(text)
}
