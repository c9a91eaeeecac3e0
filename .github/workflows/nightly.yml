name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      budget:
        description: The night's time, such as 45m
        default: 4h
      seed:
        description: A seed; empty for a fresh one

permissions:
  actions: read
  contents: read

# Each night starts from the history that the one before has left.
concurrency: nightly-${{ github.ref }}

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 340
    env:
      HISTORY: /tmp/nightly
      PGRESIDUE_PGTT_SOURCE: "" # The makers' release: Ubuntu has no package of it.
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: mamba-org/setup-micromamba@v2
      # The service's sandbox needs user namespaces.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      # The history is an artifact, since a cache is dropped after a week, and its open findings
      # with it. A failure to fetch it fails the job.
      - name: Fetch the history
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir -p "$HISTORY"
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=nightly-history&per_page=100" --jq '
            [.artifacts[] | select((.expired | not) and .workflow_run.head_branch == env.GITHUB_REF_NAME
              and .workflow_run.head_repository_id == .workflow_run.repository_id)]
            | max_by(.created_at) | .workflow_run.id // empty')
          if [ -n "$run" ]; then
            gh run download "$run" --name nightly-history --dir "$HISTORY"
          else
            echo "::warning::There is no history, so this is a first night."
          fi

      - name: Build pgresidue
        run: ./pgresidue --version

      - name: Run the night
        env:
          BUDGET: ${{ inputs.budget || '4h' }}
          SEED: ${{ inputs.seed }}
        run: ci/nightly --history "$HISTORY" --budget "$BUDGET" ${SEED:+--seed "$SEED"}

      - name: Show the summary
        if: always()
        run: |
          if [ -e "$HISTORY/latest" ]; then
            cat "$HISTORY/latest/summary.md" >>"$GITHUB_STEP_SUMMARY"
          fi

      - name: Keep the history
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: nightly-history
          path: |
            ${{ env.HISTORY }}/history.json
            ${{ env.HISTORY }}/corpus
          overwrite: true

      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: nightly-reports
          path: ${{ env.HISTORY }}/2*
          overwrite: true
