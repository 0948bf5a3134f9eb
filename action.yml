name: dreamcheck
description: Check that agent instruction files are still true of the code.
inputs:
  since:
    description: Report only what has been broken since this revision. Empty reports everything.
    default: ${{ github.event.pull_request.base.sha }}
  working-directory:
    description: The checkout to check. It needs its history, so use fetch-depth 0.
    default: .
runs:
  using: composite
  steps:
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SINCE: ${{ inputs.since }}
      run: |
        export DREAMCHECK_VENV="${DREAMCHECK_VENV:-$RUNNER_TEMP/dreamcheck}"
        "$GITHUB_ACTION_PATH/bin/dreamcheck" check --repo-only --format github ${SINCE:+"--since=$SINCE" --suspects}
