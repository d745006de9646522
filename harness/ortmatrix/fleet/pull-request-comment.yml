# Written by `ortmatrix init --ci github-pr`. GitHub runs it only once it is on the default branch.
name: ortmatrix comment

# This can write, so it runs nothing of the pull request. It only posts the text that the other workflow left.
on:
  workflow_run:
    workflows: [ortmatrix pull request]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

concurrency: ortmatrix-comment-${{ github.event.workflow_run.head_sha }}

defaults:
  run:
    shell: bash

jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/download-artifact@v8
        continue-on-error: true
        with:
          name: ortmatrix-comment
          path: ${{ runner.temp }}/left
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Keep one comment up to date
        env:
          GH_TOKEN: ${{ github.token }}
          REPOSITORY: repos/${{ github.repository }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
          SOURCE: ${{ github.event.workflow_run.head_repository.full_name }}
          CONCLUSION: ${{ github.event.workflow_run.conclusion }}
          MARK: <!-- ortmatrix -->
        # GitHub is asked which pull request it was and how it ended, since a fork could forge anything in the artifact.
        run: |
          left=$RUNNER_TEMP/left/comment.md
          {
            printf '%s\nortmatrix on %s: **%s**\n\n' "$MARK" "$COMMIT" "$CONCLUSION"
            if [[ -f $left && ! -L $left ]]; then head -c 64000 "$left"; else echo "Nothing was compared."; fi
          } > "$RUNNER_TEMP/body.md"
          numbers=$(gh api --paginate "$REPOSITORY/pulls?per_page=100" |
            jq '.[] | select(.head.sha == env.COMMIT and .head.repo.full_name == env.SOURCE) | .number')
          for number in $numbers; do
            ours=$(gh api --paginate "$REPOSITORY/issues/$number/comments?per_page=100" |
              jq --slurp 'add | map(select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))))[0].id // empty')
            if [[ -n $ours ]]; then
              gh api --silent --method PATCH "$REPOSITORY/issues/comments/$ours" --field "body=@$RUNNER_TEMP/body.md"
            else
              gh api --silent --method POST "$REPOSITORY/issues/$number/comments" --field "body=@$RUNNER_TEMP/body.md"
            fi
          done
