package scan_test

import (
	"strings"
	"testing"

	"github.com/picketmesh/picket/guardrails/scan"
)

func textBlock(text string) string { return `{"type":"text","text":` + quote(text) + `}` }

func blobBlock(data string) string {
	return `{"type":"resource","resource":{"uri":"file:///a","blob":"` + toBase64(data) + `"}}`
}

func result(structured string, blocks ...string) string {
	if structured != "" {
		structured = `,"structuredContent":` + structured
	}
	return `{"content":[` + strings.Join(blocks, ",") + `]` + structured + `}`
}

// everywhere returns a result that has the data in every place that can hold it.
func everywhere(data string) string {
	return result(data, textBlock(data), blobBlock(data), `{"type":"resource","resource":{"uri":"file:///a","text":`+quote(data)+`}}`)
}

func TestScansEveryPartOfAResult(t *testing.T) {
	g := output(t, scan.PII, `{"action":"mask","except":["to"]}`).mcp()
	g.expect(t, everywhere(`{"to":"a@example.com","cc":"b@example.com"}`), everywhere(`{"to":"a@example.com","cc":"[REDACTED]"}`))
	const beside = `{"content":[{"type":"resource_link","uri":"mailto:X","_meta":{"to":"X"}},{"type":"text","text":"X","to":"X"}],"_meta":{"to":"X"},"to":"X"}`
	g.expect(t, strings.ReplaceAll(beside, "X", "a@example.com"), strings.ReplaceAll(beside, "X", "[REDACTED]"))
	output(t, scan.PII, `{}`).mcp().expect(t, result("", textBlock(`{"cc":"b@example.com"}`)), "The output holds an email address in content[].text.cc.")
	output(t, scan.Match, `{"deny":["(?i)text|content|resource|blob"]}`).mcp().expect(t, everywhere(`{}`), everywhere(`{}`))
}

func TestNeverPassesWhatItCannotScan(t *testing.T) {
	for _, block := range []string{
		`{"type":"image","data":"AAAA","mimeType":"image/png"}`, `{"type":"audio","data":"AAAA"}`, `{"type":"hologram"}`, `7`,
		`{"type":"text"}`, blobBlock("\x89PNG"), blobBlock("a\x00b"), `{"type":"resource","resource":{"blob":"!"}}`,
	} {
		given := result("", textBlock("ok"), block)
		output(t, scan.Secrets, `{}`).mcp().expect(t, given,
			"The output holds a block that cannot be scanned (an image, audio or other binary data) in content[].")
		output(t, scan.Secrets, masks).mcp().expect(t, given, result("", textBlock("ok"), textBlock("A block was withheld: it could not be scanned.")))
	}
}

func TestRedact(t *testing.T) {
	g := output(t, scan.Redact, `{"fields":["pay","rows[].ssn"]}`)
	for given, want := range map[string]string{
		`{"pay": {"a":1}, "n":1.50, "rows":[{"ssn":1,"SSN":2},{"x":3},null]}`: `{"pay": "[REDACTED]", "n":1.50, "rows":[{"ssn":"[REDACTED]","SSN":"[REDACTED]"},{"x":3},null]}`,
		`[{"P\u0061y":1},{"rows":{"ssn":1}}]`:                                 `[{"P\u0061y":"[REDACTED]"},{"rows":{"ssn":"[REDACTED]"}}]`,
		`{"rows":"[{\"ssn\":1}]"}`:                                            `{"rows":"[{\"ssn\":\"[REDACTED]\"}]"}`,
		`{"rows":"name,ssn\nAda,1"}`:                                          `{"rows":"[REDACTED]"}`,
		`{"other":{"pay":1}}`:                                                 `{"other":{"pay":1}}`,
		`"payment not found"`:                                                 `"payment not found"`,
	} {
		g.expect(t, given, want)
	}
}

func TestRedactLeavesNoCopyInAResult(t *testing.T) {
	g := output(t, scan.Redact, `{"fields":["pay"]}`).mcp()
	const data, blanked = `{"name":"Ada","pay":91000}`, `{"name":"Ada","pay":"[REDACTED]"}`
	withheld := textBlock("A block was withheld: it may hold a redacted field.")
	for given, want := range map[string]string{
		everywhere(data): everywhere(blanked),
		result("", textBlock(data), textBlock(data), textBlock(`{"name":"Bo"}`)): result("", textBlock(blanked), textBlock(blanked), textBlock(`{"name":"Bo"}`)),
		result(data, textBlock("Ada earns 91k")):                                 result(blanked, withheld),
		result(data, textBlock(`{"row":`+data+`}`)):                              result(blanked, withheld),
		result(data, textBlock(`{"pay":91000,"note":"91000 a year"}`)):           result(blanked, withheld),
		result(data, `{"type":"resource_link","uri":"x:91000"}`):                 result(blanked, withheld),
		result(data, `{"type":"image","data":"AAAA"}`):                           result(blanked, withheld),
		result("", textBlock("Ada,91000")):                                       result("", withheld),
		result(`{"name":"Ada"}`, textBlock("Found Ada")):                         result(`{"name":"Ada"}`, textBlock("Found Ada")),
		result(`{"name":"Ada"}`, textBlock("Pay: 91000")):                        result(`{"name":"Ada"}`, withheld),
		`{"_meta":{"was":91000},"structuredContent":` + data + `}`:               `{"_meta":{},"structuredContent":` + blanked + `}`,
		`{"isError":true,"content":[` + textBlock("No such row") + `]}`:          `{"isError":true,"content":[` + textBlock("No such row") + `]}`,
		result(`{"content":`+quote(data)+`}`, textBlock(data)):                   "The output repeats a redacted field under another name in structuredContent.",
	} {
		g.expect(t, given, want)
	}
}
