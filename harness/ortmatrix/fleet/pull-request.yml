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
  # In the repository: a wheel, a library, or a text file that requires onnxruntime. Or else a requirement.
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
          runtime() {
            if [[ $RUNTIME == *.@(txt|in|toml|cfg) ]]; then
              sed 's/#.*//' "$1/$RUNTIME" | tr -d ' \r' | grep -ioP -m1 \
                '(?<![\w-])onnxruntime([-_](gpu|training|training[-_]cpu|openvino))?(?![\w-])([=~<>!]=?[\d.*]+,?)*' ||
                { echo "$1/$RUNTIME does not require onnxruntime." | tee -a comment/comment.md >&2; return 1; }
            elif [[ -e base/$RUNTIME || -e pull-request/$RUNTIME ]]; then
              echo "./$1/$RUNTIME"
            else
              echo "$RUNTIME"
            fi
          }
          compare() {
            local results=$RUNNER_TEMP/$1
            shift
            ortmatrix compare "$@" --fail-on="$FAIL_ON" --results="$results" || status=$?
            ortmatrix report --format=comment --results="$results" >> comment/comment.md ||
              echo "**Nothing was compared.** The job's log says why." >> comment/comment.md
          }
          same_model() { # its external data has a name that starts with its own
            [[ $(cd base && cat -- "$MODEL"* | sha256sum) == $(cd pull-request && cat -- "$MODEL"* | sha256sum) ]]
          }
          old=$(runtime base)
          new=$(runtime pull-request)
          # One thing at a time: the runtimes on the base branch's model, and the models on the new runtime.
          if [[ -n $MODEL ]] && ! same_model; then
            compare models "$new" --model="base/$MODEL" --model="pull-request/$MODEL" ${INPUTS:+"--inputs=pull-request/$INPUTS"}
            [[ $old == "$new" ]] && exit "$status"
          fi
          compare runtimes "$old" "$new" ${MODEL:+"--model=base/$MODEL"} ${INPUTS:+"--inputs=base/$INPUTS"}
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
