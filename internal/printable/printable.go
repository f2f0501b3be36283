// Package printable keeps users' text from acting on whatever displays it: it cannot
// start a line, send a terminal escape, hide itself or turn its neighbours around.
package printable

import (
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Text spells out the characters that do not print, as in \n and \x1b.
func Text(text string) string {
	out := make([]byte, 0, len(text))
	for _, r := range text {
		if strconv.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		quoted := strconv.QuoteRune(r)
		out = append(out, quoted[1:len(quoted)-1]...)
	}
	return string(out)
}

// AppendJSON appends compact JSON with the characters that do not print as \u escapes.
// JSON itself lets many through, some of which end a line. The value stays the same.
func AppendJSON(dst, compact []byte) []byte {
	for len(compact) > 0 {
		const del = 0x7f
		plain := 0
		for plain < len(compact) && compact[plain] < del {
			plain++
		}
		dst, compact = append(dst, compact[:plain]...), compact[plain:]
		r, size := utf8.DecodeRune(compact)
		if strconv.IsGraphic(r) {
			dst = append(dst, compact[:size]...)
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		}
		compact = compact[size:]
	}
	return dst
}
