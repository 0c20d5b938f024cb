# Makes reactor-ci.yml from reactor.yml: the same, but that the plan job may read the fork's CI.
# It takes a second file because a called workflow does not start if it names a permission that its caller lacks.
1i\
# Generated: edit reactor.yml. For a fork that sets tests.ci, and whose caller grants `checks: read`.
/^  plan:$/,/^    outputs:$/{
/^      contents: read$/a\
\      checks: read # The verdict of the fork's CI.\
\      statuses: read # The same, for CI outside Actions.
}
