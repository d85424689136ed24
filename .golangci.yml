version: "2"
run:
  tests: true
  build-tags: [vm]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        below-interface:
          files: ["**/internal/**", "**/runner/**", "**/store/**", "!**/internal/mangen/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/cmd, desc: a higher layer}
            - {pkg: github.com/sched/sched/tui, desc: a higher layer}
        below-processes:
          files: ["**/internal/service/**", "**/internal/host/**", "**/internal/home/**", "**/internal/supervisor/**", "**/internal/doctor/**", "**/runner/**", "**/store/**", "**/tui/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/internal/client, desc: a higher layer}
            - {pkg: github.com/sched/sched/internal/daemon, desc: a higher layer}
        client:
          files: ["**/internal/client/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/internal/daemon, desc: runs in another process}
        below-operations:
          files: ["**/runner/**", "**/store/**", "**/internal/home/**", "**/internal/rpc/**", "**/internal/notify/**", "**/internal/metrics/**", "**/internal/format/**", "**/internal/present/**", "**/internal/job/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/internal/service, desc: a higher layer}
            - {pkg: github.com/sched/sched/internal/host, desc: a higher layer}
        below-scheduling:
          files: ["**/store/**", "**/internal/home/**", "**/internal/rpc/**", "**/internal/format/**", "**/internal/present/**", "**/internal/job/**", "**/internal/output/**", "**/tui/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/runner, desc: a higher layer}
        no-engine:
          files: ["**/internal/notify/**", "**/internal/metrics/**", "**/internal/service/why/**", "**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/runner/engine, desc: use the types of internal/job}
        store-interface:
          files: ["**/internal/service/**", "!**/internal/service/dbadmin/**", "**/runner/**", "**/tui/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/store/bolt, desc: use store.Store}
            - {pkg: github.com/sched/sched/store/postgres, desc: use store.Store}
        data:
          files: ["**/internal/job/**", "**/internal/output/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/store, desc: a higher layer}
            - {pkg: github.com/sched/sched/internal/format, desc: a higher layer}
            - {pkg: github.com/sched/sched/internal/home, desc: a higher layer}
            - {pkg: github.com/sched/sched/internal/rpc, desc: a higher layer}
        cronexpr:
          files: ["**/cronexpr/**", "!$test"]
          deny:
            - {pkg: github.com/sched/sched/, desc: cronexpr stands alone}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Unchecked Close, Remove and Fprint calls.
      - std-error-handling
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
