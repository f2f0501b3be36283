package yamlfile

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/picketmesh/picket/jsonv"
)

// parseJSON returns nil unless the text is JSON. YAML parsers reject some JSON, such as
// the surrogate pairs in which many programs write an emoji.
func (p *parser) parseJSON() *Node {
	duplicates := jsontext.AllowDuplicateNames(true) // they are reported with their positions
	if !jsontext.Value(p.text).IsValid(duplicates) {
		return nil
	}
	r := jsonReader{parser: p, decoder: jsontext.NewDecoder(strings.NewReader(p.text), duplicates), at: Start(p.file)}
	return r.next()
}

// notJSON reports the mistake in a file that is named as JSON and that YAML cannot read either.
// YAML's own complaint may be about a part that is good JSON.
func (p *parser) notJSON() bool {
	if !strings.EqualFold(filepath.Ext(p.file), ".json") {
		return false
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](jsontext.NewDecoder(strings.NewReader(p.text)).SkipValue())
	if !ok {
		return false
	}
	at := Start(p.file)
	for _, c := range p.text[:syntax.ByteOffset] {
		at.advance(c)
	}
	p.giveUp(at, "this is not valid JSON (%v); check commas, quotes and brackets", syntax.Err)
	return true
}

type jsonReader struct {
	*parser
	decoder *jsontext.Decoder
	offset  int
	at      Position // of offset
}

var jsonKinds = map[jsontext.Kind]jsonv.Kind{
	'n': jsonv.Null, 't': jsonv.Bool, 'f': jsonv.Bool, '0': jsonv.Number, '"': jsonv.String, '[': jsonv.Array, '{': jsonv.Object,
}

func (r *jsonReader) next() *Node {
	start := len(r.text) - len(strings.TrimLeft(r.text[r.decoder.InputOffset():], " \t\n,:"))
	for _, c := range r.text[r.offset:start] {
		r.at.advance(c)
	}
	r.offset = start
	token, _ := r.decoder.ReadToken() // the text is valid
	n := &Node{Position: r.at, Kind: jsonKinds[token.Kind()], flow: true}
	if n.Kind < jsonv.Array {
		n.Text = token.String()
		return r.finish(n)
	}
	for kind := r.decoder.PeekKind(); kind != ']' && kind != '}'; kind = r.decoder.PeekKind() {
		item := r.next()
		if n.Kind == jsonv.Object {
			key := item
			item = r.next()
			item.Key = key
		}
		n.Items = append(n.Items, item)
	}
	_, _ = r.decoder.ReadToken()
	if n.Kind == jsonv.Object {
		r.dropDuplicates(n)
	}
	return r.finish(n)
}
