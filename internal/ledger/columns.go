package ledger

import (
	"github.com/ClickHouse/ch-go/proto"
)

// The driver's own batches box every value, which costs more than all the rest of an
// insert. These columns append straight into ClickHouse's native layout.

// column is one column of a table whose rows are made from an R.
type column[R any] struct {
	name string
	data proto.Column
	add  func(*R)
}

func typed[R, V any](name string, data proto.ColumnOf[V], get func(*R) V) column[R] {
	return column[R]{name, data, func(row *R) { data.Append(get(row)) }}
}

func text[R any](name string, get func(*R) string) column[R] {
	return typed(name, new(proto.ColStr), get)
}

// label is text with few distinct values.
func label[R any](name string, get func(*R) string) column[R] {
	return typed(name, labels(), get)
}

func integer[R any](name string, get func(*R) int64) column[R] {
	return typed(name, new(proto.ColInt64), get)
}

func flag[R any](name string, get func(*R) bool) column[R] {
	return typed(name, new(proto.ColBool), get)
}

// instant is a time, given in Unix microseconds.
func instant[R any](name string, get func(*R) int64) column[R] {
	data := new(proto.ColDateTime64).WithPrecision(proto.PrecisionMicro)
	return column[R]{name, data, func(row *R) { data.AppendRaw(proto.DateTime64(get(row))) }}
}

// nested is an array with one value for each of a row's elements.
func nested[R, E, V any](name string, values proto.ColumnOf[V], elements func(*R) []E, get func(*E) V) column[R] {
	data := proto.NewArray(values)
	return column[R]{name, data, func(row *R) {
		list := elements(row)
		for i := range list {
			values.Append(get(&list[i]))
		}
		data.Offsets.Append(uint64(values.Rows()))
	}}
}

// block is the rows that wait for one table.
type block struct {
	table   string
	columns proto.Input
}

func (b *block) rows() int { return b.columns[0].Data.Rows() }

func (b *block) encode(into *proto.Buffer) error {
	return proto.Block{Columns: len(b.columns), Rows: b.rows()}.EncodeRawBlock(into, 0, b.columns)
}

// table is a block, and the way to add a row to it.
type table[R any] struct {
	block
	adders []func(*R)
}

func newTable[R any](name string, columns ...column[R]) *table[R] {
	t := &table[R]{block: block{table: name}}
	for _, c := range columns {
		t.columns = append(t.columns, proto.InputColumn{Name: c.name, Data: c.data})
		t.adders = append(t.adders, c.add)
	}
	return t
}

func (t *table[R]) add(row *R) {
	for _, add := range t.adders {
		add(row)
	}
}
