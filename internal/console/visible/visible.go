// Package visible shows users' text to a person who must judge it. A character that would
// hide, reorder what is around it or command a terminal appears as its JSON escape.
package visible

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/picketmesh/picket/jsonv"
)

// mostIndented bounds what is indented, since a deep value would grow a hundredfold.
const mostIndented = 64 << 10

// Line returns text for one line.
func Line(text string) string { return escape(text, "") }

// Lines is like [Line], but keeps line breaks and tabs.
func Lines(text string) string { return escape(text, "\n\t") }

// JSON returns the whole of a value as JSON that means the same, with every digit kept.
// Needless escapes are undone, since they hide words too.
func JSON(value jsonv.Value) string {
	text := jsontext.Value(value.Raw()).Clone()
	var layout []jsontext.Options
	if len(text) <= mostIndented {
		layout = append(layout, jsontext.WithIndent("  "))
	}
	_ = text.Format(layout...) // only an absent value fails, and stays empty
	return Lines(string(text))
}

func escape(text, kept string) string {
	var shown strings.Builder
	for _, r := range text {
		if !hidden(r) || strings.ContainsRune(kept, r) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}

func hidden(r rune) bool {
	const brailleBlank = 0x2800
	return !unicode.IsPrint(r) || r == brailleBlank ||
		r > unicode.MaxASCII && unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
