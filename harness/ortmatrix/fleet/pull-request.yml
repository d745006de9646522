# Written by `ortmatrix init --ci github-pr`, and yours to edit. ortmatrix's docs/pull-requests.md explains it.
name: ortmatrix pull request

# This runs the pull request's binary and model, so it gets no secret, no token that can write, and no runner of yours.
# Keep it so: never change this trigger to pull_request_target. The workflow beside this one writes the comment.
on: pull_request

permissions:
  contents: read

concurrency:
  group: ortmatrix-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  # In the repository: a wheel, a library, or a file that requires onnxruntime. It may hold a *.
  # If only the model can change, a requirement will do.
  RUNTIME: <<RUNTIME>>
  # A model in the repository, and its inputs. Without a model, the built-in workloads run.
  MODEL: <<MODEL>>
  INPUTS: <<INPUTS>>
  # If pull requests retrain the model, take out `differ`.
  FAIL_ON: slower,differ
  # What pip installs as ortmatrix. A path starts from the base branch.
  INSTALL: <<INSTALL>>

defaults:
  run:
    shell: bash

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          lfs: true
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          path: pull-request
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install ortmatrix
        working-directory: base
        run: |
          python -m venv "$RUNNER_TEMP/ortmatrix"
          "$RUNNER_TEMP/ortmatrix/bin/pip" install --quiet "${INSTALL:?set it in this workflow to the git URL or path of ortmatrix}"
          echo "$RUNNER_TEMP/ortmatrix/bin" >> "$GITHUB_PATH"
      - name: Compare with the base branch
        run: |
          mkdir comment
          status=0
          runtime() { python -m ortmatrix.fleet.pins "$1" "$RUNTIME" 2>> comment/comment.md || ! cat comment/comment.md >&2; }
          compare() {
            local results=$RUNNER_TEMP/$1
            shift
            ortmatrix compare "$@" --fail-on="$FAIL_ON" --results="$results" || status=$?
            ortmatrix report --format=comment --results="$results" >> comment/comment.md ||
              echo "**Nothing was compared.** The job's log says why." >> comment/comment.md
          }
          old=$(runtime base)
          new=$(runtime pull-request)
          # One thing at a time: the runtimes on the base branch's model, and the models on the new runtime.
          side=base
          if [[ -n $MODEL && ! -e base/$MODEL ]]; then
            side=pull-request
            echo -e "The model is new, so there is none to compare it with.\n" >> comment/comment.md
          # Its weights may be in any file of its folder.
          elif [[ -n $MODEL ]] && ! diff -rq -x .git {base,pull-request}/"$(dirname "$MODEL")" > /dev/null; then
            compare models "$new" --model={base,pull-request}/"$MODEL" ${INPUTS:+"--inputs=pull-request/$INPUTS"}
            [[ $old == "$new" ]] && exit "$status"
          fi
          compare runtimes "$old" "$new" ${MODEL:+"--model=$side/$MODEL"} ${INPUTS:+"--inputs=$side/$INPUTS"}
          exit "$status"
      - name: Write the job's summary
        if: ${{ !cancelled() }}
        run: cat comment/comment.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: ortmatrix-comment
          path: comment
          retention-days: 1
