package console

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/picketmesh/picket/jsonv"
)

// patience is how long the console waits on another service, except for an operator's own SQL.
const patience = 15 * time.Second

// selectRows runs one of the console's queries, and matches columns to T's fields by name.
// Whatever comes from a request goes in args.
func selectRows[T any](ctx context.Context, c *Console, sql string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	table, err := c.config.Reader.Query(ctx, sql, args...)
	if err != nil { // the query is not the operator's, so neither is the fault
		return nil, problem{http.StatusServiceUnavailable, fromLedger(err).Error()}
	}
	rows := make([]T, len(table.Rows))
	var object []byte
	for i, cells := range table.Rows {
		object = object[:0]
		for j, cell := range cells {
			object = append(jsonv.AppendQuote(append(object, ','), table.Columns[j].Name), ':')
			object = append(object, cell.Raw()...)
		}
		object[0] = '{'
		if err := json.Unmarshal(append(object, '}'), &rows[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// selectRow returns the first row, or nil.
func selectRow[T any](ctx context.Context, c *Console, sql string, args ...any) (*T, error) {
	rows, err := selectRows[T](ctx, c, sql, args...)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}
