version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - rowserrcheck
    - unconvert
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Flush, Remove and Fprint
    rules:
      # The tests' helpers close each response at cleanup, which this linter cannot see.
      - path: _test\.go
        linters: [bodyclose]
      # The headings of lists in other languages.
      - path: scope/draft/internal/words/
        linters: [misspell]
      # What a test's server fails to write, its client's assertion misses.
      - path: (proxy_test|proxy_sites_test|proxy/rig_test|protocols_test|exchange_test|web_test)\.go
        linters: [errcheck]
        text: (io\.WriteString|io\.Copy|w\.Write|Encode)`

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
