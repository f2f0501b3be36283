// Command picket runs a whole mesh on one machine, and is the command line for any mesh.
package main

import (
	"github.com/picketmesh/picket/internal/cli"
	"github.com/picketmesh/picket/internal/engine"
	"github.com/picketmesh/picket/internal/program"
)

func main() {
	engine.MainIfChild()
	program.Main(cli.New())
}
