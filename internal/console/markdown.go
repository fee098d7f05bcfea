package console

import (
	"bytes"
	"html/template"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// These bound what is parsed, since some texts take quadratic time. One past them is shown as it is.
const longestMarkdown, mostLinks = 20_000, 300

// The parser lacks the two rules for HTML, which therefore stays text.
var converter = sync.OnceValue(func() goldmark.Markdown {
	blocks := []parser.BlockParser{
		parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), parser.NewListParser(), parser.NewListItemParser(), parser.NewCodeBlockParser(),
		parser.NewATXHeadingParser(), parser.NewFencedCodeBlockParser(), parser.NewBlockquoteParser(), parser.NewParagraphParser(),
	}
	inlines := []parser.InlineParser{parser.NewCodeSpanParser(), parser.NewLinkParser(), parser.NewAutoLinkParser(), parser.NewEmphasisParser()}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(parser.WithBlockParsers(inOrder(blocks)...), parser.WithInlineParsers(inOrder(inlines)...))),
		goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough),
		goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(links{}, 0))),
	)
})

func inOrder[T any](rules []T) (ranked []util.PrioritizedValue) {
	for i, rule := range rules {
		ranked = append(ranked, util.Prioritized(rule, 100*(i+1)))
	}
	return ranked
}

// markdown renders what a model or a stranger wrote. It loads nothing, and runs nothing.
func markdown(text string) template.HTML {
	var out bytes.Buffer
	if len(text) > longestMarkdown || strings.Count(text, "](") > mostLinks || converter().Convert([]byte(text), &out) != nil {
		return template.HTML("<pre>" + template.HTMLEscapeString(text) + "</pre>")
	}
	return template.HTML(out.String())
}

// links renders links, and images as links to them. Any but a web or mail address is left as text.
type links struct{}

var safeLink = regexp.MustCompile(`^(?i:https?://|mailto:)`)

func (l links) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		r.Register(kind, l.render)
	}
}

func (links) render(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var target, label []byte
	switch n := node.(type) {
	case *ast.Link:
		target = n.Destination
	case *ast.Image:
		target = n.Destination
	case *ast.AutoLink:
		target, label = n.URL(source), n.Label(source)
	}
	if label == nil && !node.HasChildren() {
		label = target
	}
	var opening, closing string
	if safeLink.Match(target) && node.Parent().Kind() != ast.KindLink {
		opening, closing = `<a href="`+string(util.EscapeHTML(util.URLEscape(target, true)))+`" target="_blank" rel="noopener noreferrer">`, "</a>"
	}
	if entering {
		closing = opening + string(util.EscapeHTML(label))
	}
	_, err := w.WriteString(closing)
	return ast.WalkContinue, err
}
