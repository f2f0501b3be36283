version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, intrange, misspell, nilerr, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    generated: strict
    presets: [std-error-handling]
  settings:
    errcheck:
      exclude-functions: [crypto/rand.Read]
    nolintlint: {require-explanation: true, require-specific: true}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/picketmesh/picket]
