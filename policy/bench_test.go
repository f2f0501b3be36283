package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picketmesh/picket/internal/yamlfile"
	"github.com/picketmesh/picket/policy"
)

// large returns a policy in which no two tools share a schema or a rule.
func large(tools int) string {
	var text strings.Builder
	text.WriteString(`version: 1
axes: {customer: {}}
rules: [{tools: ["*"], guards: {input: [{use: max_size, bytes: 65536}]}}]
agents: {support: {binds: [customer], tools: ["*"]}}
tools:
`)
	for i := range tools {
		fmt.Fprintf(&text, `  tool_%d:
    description: Does thing number %[1]d for one customer.
    input:
      type: object
      properties:
        customer_id: {type: string, description: The customer.}
        amount: {type: number, minimum: 0}
        field_%[1]d: {type: string, maxLength: 200}
        tags: {type: array, items: {type: string}}
      required: [customer_id]
    claims: {customer: customer_id}
    run: {http: {url: "http://127.0.0.1:9000/tools/%[1]d"}}
    guards:
      auth:
        - {use: principals, allow: [u1, u2]}
        - {use: rule, allow: "input.amount <= %[1]d"}
`, i)
	}
	return text.String()
}

func BenchmarkLoad5000Tools(b *testing.B) {
	text := []byte(large(5000))
	for name, content := range map[string][]byte{"yaml": text, "json": yamlfile.Parse("", text, new(policy.Faults)).AppendJSON(nil)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if p, err := policy.LoadWith("picket.yaml", map[string][]byte{"picket.yaml": content}); err != nil || len(p.Tools) != 5000 {
					b.Fatal(err)
				}
			}
		})
	}
}
