version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/oar-relay/oar

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocritic
    - gocyclo
    - godox
    - gosec
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - sloglint
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    errcheck:
      exclude-functions:
        - (io.Closer).Close
    gocyclo:
      min-complexity: 25
    gosec:
      excludes:
        - G104 # errcheck covers it
        - G204 # starting the programs that the user chose is the relay's job
        - G304 # and so is opening the paths that the user chose
        - G702 # G204, by taint analysis
        - G703 # G304, by taint analysis
      config:
        G301: "0700"
        G302: "0700"
        G306: "0700"
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error # whether a test can go on after a failure is its author's call
    thelper:
      # Scenarios in a table take a *testing.T or B without being helpers.
      test:
        begin: false
      benchmark:
        begin: false

  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests hold dummy keys and seeded random numbers, and serve on loopback.
      - path: _test\.go
        linters: [gosec]
        text: "G(101|107|112|114|115|404|504|704|705):"
