version: "2"

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print(|f|ln)|print|println)$
          msg: stdout holds only a command's result; write to the stream that was handed in
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # Imports point down the flow that CONTRIBUTING.md draws. The data layers come first.
        data:
          files:
            - "**/internal/value/**"
            - "**/internal/diag/**"
            - "**/internal/document/**"
            - "**/internal/jinja/**"
            - "**/internal/schema/**"
            - "**/internal/secret/**"
            - "**/internal/library/**"
            - "!$test"
          deny:
            - pkg: github.com/conductor/conductor/internal/workflow
            - pkg: github.com/conductor/conductor/internal/check
            - pkg: github.com/conductor/conductor/internal/engine
            - pkg: github.com/conductor/conductor/internal/effect
            - pkg: github.com/conductor/conductor/internal/local
            - pkg: github.com/conductor/conductor/internal/store
            - pkg: github.com/conductor/conductor/internal/provider
            - pkg: github.com/conductor/conductor/internal/tool
            - pkg: github.com/conductor/conductor/internal/cli
            - pkg: github.com/conductor/conductor/internal/terminal
            - pkg: github.com/conductor/conductor/internal/suite
        # Reading and checking a workflow runs nothing.
        format:
          files:
            - "**/internal/workflow/**"
            - "**/internal/check/**"
            - "**/internal/graph/**"
            - "!$test"
          deny:
            - pkg: github.com/conductor/conductor/internal/engine
            - pkg: github.com/conductor/conductor/internal/effect
            - pkg: github.com/conductor/conductor/internal/local
            - pkg: github.com/conductor/conductor/internal/store
            - pkg: github.com/conductor/conductor/internal/proc
            - pkg: github.com/conductor/conductor/internal/provider/
            - pkg: github.com/conductor/conductor/internal/tool$
            - pkg: github.com/conductor/conductor/internal/cli
            - pkg: github.com/conductor/conductor/internal/terminal
            - pkg: github.com/conductor/conductor/internal/suite
        # The interpreter is pure: it asks its Host for everything.
        engine:
          files:
            - "**/internal/engine/**"
            - "!$test"
          deny:
            - pkg: github.com/conductor/conductor/internal/check
            - pkg: github.com/conductor/conductor/internal/effect
            - pkg: github.com/conductor/conductor/internal/local
            - pkg: github.com/conductor/conductor/internal/store
            - pkg: github.com/conductor/conductor/internal/proc
            - pkg: github.com/conductor/conductor/internal/provider/
            - pkg: github.com/conductor/conductor/internal/tool$
            - pkg: github.com/conductor/conductor/internal/cli
            - pkg: github.com/conductor/conductor/internal/terminal
            - pkg: github.com/conductor/conductor/internal/suite
            - pkg: os
            - pkg: io
            - pkg: net
            - pkg: sync
            - pkg: context
            - pkg: math/rand
            - pkg: crypto/rand
        # Carrying out a request is the same on every host.
        effects:
          files:
            - "**/internal/effect/**"
            - "**/internal/provider/**"
            - "**/internal/tool/**"
            - "**/internal/proc/**"
            - "**/internal/price/**"
            - "**/internal/replies/**"
            - "**/internal/worktree/**"
            - "**/internal/config/**"
            - "!$test"
          deny:
            - pkg: github.com/conductor/conductor/internal/check
            - pkg: github.com/conductor/conductor/internal/local
            - pkg: github.com/conductor/conductor/internal/store
            - pkg: github.com/conductor/conductor/internal/cli
            - pkg: github.com/conductor/conductor/internal/terminal
            - pkg: github.com/conductor/conductor/internal/suite
        # The store keeps bytes, and does not know what they mean.
        store:
          files:
            - "**/internal/store/**"
            - "!$test"
          deny:
            - pkg: github.com/conductor/conductor/internal/workflow
            - pkg: github.com/conductor/conductor/internal/engine
            - pkg: github.com/conductor/conductor/internal/effect
            - pkg: github.com/conductor/conductor/internal/local
            - pkg: github.com/conductor/conductor/internal/cli
            - pkg: github.com/conductor/conductor/internal/terminal
            - pkg: github.com/conductor/conductor/internal/suite
        # A host does not know who is driving it.
        hosts:
          files:
            - "**/internal/local/**"
            - "**/internal/temporal/**"
            - "!$test"
          deny:
            - pkg: github.com/conductor/conductor/internal/service
            - pkg: github.com/conductor/conductor/internal/cli
            - pkg: github.com/conductor/conductor/internal/terminal
            - pkg: github.com/conductor/conductor/internal/suite
        # Only the command line puts the ways in together.
        entrances:
          files: ["!**/internal/cli/**", "!$test"]
          deny:
            - pkg: github.com/conductor/conductor/internal/server
            - pkg: github.com/conductor/conductor/internal/console
            - pkg: github.com/conductor/conductor/internal/mcpserver
            - pkg: github.com/conductor/conductor/internal/temporal$
        # What a server does is the same for its API and its pages.
        service:
          files: ["**/internal/service/**", "!$test"]
          deny:
            - pkg: html/template
            - pkg: github.com/conductor/conductor/internal/terminal
        temporal:
          files: ["!**/internal/temporal/**", "!$test"]
          deny:
            - pkg: go.temporal.io
        # Each vendor's SDK stays inside its own backend.
        sdks:
          files: ["!**/internal/provider/**"]
          deny:
            - pkg: github.com/github/copilot-sdk
            - pkg: github.com/openai/openai-go
            - pkg: github.com/anthropics/anthropic-sdk-go
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
