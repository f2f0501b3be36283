VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X github.com/picketmesh/picket/internal/program.version=$(VERSION)

.PHONY: build demo test lint generate clean

build: ## the four programs, in bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: build ## a scripted conversation on a real mesh
	bin/picket demo

test: ## every test, with the race detector, on real NATS and ClickHouse
	go test -race ./...

lint:
	golangci-lint run ./...
	go vet ./...

generate: ## the wire format's encoders
	go generate ./...

clean:
	rm -rf bin dist
