name: idemkey check
description: Checks PostgreSQL migrations, and annotates the pull request with the findings.

inputs:
  paths:
    description: The migrations' folders or files, one a line
    required: true
  since:
    description: The deployed revision. By default, the tip of the branch that the pull request is for.
  run:
    description: The command that applies the migrations, if they are code
  bundle:
    description: The path of an archive from "make bundle". Without it, one is built.

runs:
  using: composite
  steps:
    # The inputs go through the environment, so that the shell takes them as text.
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/check"'
      env:
        IDEMKEY_PATHS: ${{ inputs.paths }}
        IDEMKEY_SINCE: ${{ inputs.since }}
        IDEMKEY_BASE: ${{ github.base_ref || github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
        IDEMKEY_RUN: ${{ inputs.run }}
        IDEMKEY_BUNDLE: ${{ inputs.bundle }}
