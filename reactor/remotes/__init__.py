"""The fork and upstream, each as git and (where there is one) as GitHub."""
