# Written by `ortmatrix init --ci github`, and yours to edit. ortmatrix's docs/fleet.md explains it.
name: ortmatrix nightly

# Add no pull request trigger: it would run a stranger's code on your machines.
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

# One night at a time, so that two never write the history at once.
concurrency: ortmatrix-nightly

env:
  # The hardware that you have runners for, of cpu, nvidia and amd. A job waits a day for a runner that never comes.
  HARDWARE: "cpu"
  MATRIX: ".github/nightly-matrix.yaml"
  # What pip installs as ortmatrix. The secret ORTMATRIX_INSTALL, if there is one, takes its place.
  INSTALL: "."
  HISTORY: ortmatrix-history

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
      batch: ${{ steps.plan.outputs.batch }}
      # The labels of the runners that compile. A hosted one has too little disk and memory for a GPU build.
      builders: >-
        {"cpu": ["ubuntu-24.04"],
        "nvidia": ["self-hosted", "linux", "nvidia"],
        "amd": ["self-hosted", "linux", "amd"]}
      # The labels of the runners that measure.
      runners: >-
        {"cpu": ["ubuntu-24.04"],
        "nvidia": ["self-hosted", "linux", "nvidia"],
        "amd": ["self-hosted", "linux", "amd"]}
    steps:
      - &checkout
        uses: actions/checkout@v7
        with:
          persist-credentials: false
      - &python
        uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - &install
        name: Install ortmatrix
        env:
          PRIVATE: ${{ secrets.ORTMATRIX_INSTALL }}
        run: |
          python -m venv "$RUNNER_TEMP/ortmatrix"
          "$RUNNER_TEMP/ortmatrix/bin/pip" install --quiet \
            "${PRIVATE:-${INSTALL:?set it in this workflow to the git URL or path of ortmatrix}}"
          echo "$RUNNER_TEMP/ortmatrix/bin" >> "$GITHUB_PATH"
      - name: List the builds and shards
        id: plan
        # With --build here, cells that have a published binary are compiled too. jq drops the builds that have no runner.
        run: |
          jobs=$(ortmatrix plan --matrix="$MATRIX" --hardware="$HARDWARE" --json | jq --compact-output \
            '["cpu", .shards[].hardware] as $have | .builds |= map(select(.hardware | IN($have[])))')
          echo "jobs=$jobs" >> "$GITHUB_OUTPUT"
          echo "batch=$(date -u +%F)-$GITHUB_RUN_ID" >> "$GITHUB_OUTPUT"

  build:
    name: build ${{ matrix.name }}
    needs: plan
    if: fromJSON(needs.plan.outputs.jobs).builds[0] # an empty matrix is an error
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs).builds }}
    runs-on: ${{ fromJSON(needs.plan.outputs.builders)[matrix.hardware] }}
    permissions:
      contents: read
    steps:
      - name: Make room for the build trees
        if: runner.environment == 'github-hosted'
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/{dotnet,swift} /opt/hostedtoolcache/CodeQL
      - *checkout
      - *python
      - *install
      # Your own runners keep their ccache on their disks.
      - uses: actions/cache/restore@v6
        if: runner.environment == 'github-hosted'
        with:
          path: ~/.cache/ortmatrix/ccache
          key: ccache/${{ matrix.name }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ccache/${{ matrix.name }}/
      - name: Build
        # Short of the job's six hours, so that what has compiled is saved and the next night goes on from there.
        timeout-minutes: 320
        env:
          JOB: ${{ matrix.name }}
        run: ortmatrix build --matrix="$MATRIX" --job="$JOB" --out "$RUNNER_TEMP/bundle" --no-image
      - name: Drop the objects that three nights have not used
        if: ${{ !cancelled() && runner.environment == 'github-hosted' }}
        continue-on-error: true # there is no ccache if nothing has compiled
        run: find ~/.cache/ortmatrix/ccache -type f -mtime +2 -delete
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() && runner.environment == 'github-hosted' }}
        with:
          path: ~/.cache/ortmatrix/ccache
          key: ccache/${{ matrix.name }}/${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }} # a failed build travels too, with its reason
        with:
          name: bundle-${{ matrix.name }}
          path: ${{ runner.temp }}/bundle
          retention-days: 2
          overwrite: true

  measure:
    name: measure ${{ matrix.name }}
    needs: [plan, build]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs).shards }}
    runs-on: ${{ fromJSON(needs.plan.outputs.runners)[matrix.hardware] }}
    permissions:
      contents: read
    steps:
      - *checkout
      - *python
      - *install
      - uses: actions/download-artifact@v8
        if: matrix.builds[0]
        continue-on-error: true
        with:
          pattern: bundle-@(${{ join(matrix.builds, '|') }})
          path: ${{ runner.temp }}/bundles
      - name: Test the GPU's providers
        if: matrix.providers[0]
        continue-on-error: true # the rows below say what failed; this says it in a form to paste
        timeout-minutes: 45
        env:
          PROVIDERS: ${{ join(matrix.providers, ' ') }}
        run: |
          mkdir -p "$RUNNER_TEMP/bundles"
          for provider in $PROVIDERS; do
            ortmatrix doctor --provider="$provider" --matrix="$MATRIX" --from "$RUNNER_TEMP/bundles" \
              | tee -a "$GITHUB_STEP_SUMMARY" || failed=1
          done
          exit "${failed:-0}"
      - name: Measure
        timeout-minutes: 300
        env:
          SHARD: ${{ matrix.name }}
          POOL: github-${{ matrix.hardware }}
          BATCH: ${{ needs.plan.outputs.batch }}
        # Options such as --budget, --operators and --fail-on go at the end.
        run: |
          mkdir -p "$RUNNER_TEMP/bundles"
          ortmatrix run --matrix="$MATRIX" --hardware="$HARDWARE" --shard="$SHARD" --machine="$POOL" --batch="$BATCH" \
            --from "$RUNNER_TEMP/bundles" --results "$RUNNER_TEMP/results" --full-budget --no-dashboard
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.name }}
          path: ${{ runner.temp }}/results
          retention-days: 14
          overwrite: true

  report:
    needs: [plan, measure]
    if: always() # also after a job that was cancelled for want of a runner
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write # the history's branch
    outputs:
      site: ${{ steps.site.outputs.artifact_id }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          merge-multiple: true
          path: ${{ runner.temp }}/tonight
      - name: Stop if no shard arrived
        run: |
          if ! compgen -G "$RUNNER_TEMP/tonight/*/run.jsonl" > /dev/null; then
            echo "**Nothing was measured tonight: every shard is missing.** The history and the dashboard" \
              "are as they were. The jobs above say why." | tee -a "$GITHUB_STEP_SUMMARY"
            exit 1
          fi
      - uses: actions/checkout@v7
      - *python
      - *install
      - name: Merge tonight into the history
        run: |
          git worktree add --quiet --detach "$RUNNER_TEMP/history"
          known=$(git ls-remote origin "refs/heads/$HISTORY")
          if [ -n "$known" ]; then
            git fetch --quiet --depth 1 origin "$HISTORY:$HISTORY"
            git -C "$RUNNER_TEMP/history" switch --quiet "$HISTORY"
          else
            git -C "$RUNNER_TEMP/history" switch --quiet --orphan "$HISTORY"
          fi
          ortmatrix merge "$RUNNER_TEMP/tonight" --results "$RUNNER_TEMP/history"
      - name: Push the history
        id: history
        # A trial on another branch gets a summary, and changes neither history nor Pages.
        if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
        env:
          BATCH: ${{ needs.plan.outputs.batch }}
        run: |
          git -C "$RUNNER_TEMP/history" add --all
          git -C "$RUNNER_TEMP/history" -c user.name=ortmatrix -c user.email=ortmatrix@users.noreply.github.com \
            commit --quiet --allow-empty --message "Add the runs of $BATCH"
          git push --quiet origin "$HISTORY"
      - name: Write the summary and the dashboard
        if: success() || steps.history.outcome == 'failure'
        env:
          BATCH: ${{ needs.plan.outputs.batch }}
        run: |
          ortmatrix report --results "$RUNNER_TEMP/history" --run="$BATCH" --format md --out "$GITHUB_STEP_SUMMARY"
          ortmatrix report --results "$RUNNER_TEMP/history" --format html --out "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@v5
        id: site
        if: steps.history.outcome == 'success'
        with:
          path: ${{ runner.temp }}/site

  # Needs Settings > Pages > Source: GitHub Actions. Remove this job to keep the dashboard unpublished.
  pages:
    needs: report
    if: ${{ !cancelled() && needs.report.outputs.site }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v5
        id: deploy
