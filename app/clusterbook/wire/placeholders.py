"""Spots what a template or a shell was meant to fill in."""

import re

NOT_FILLED_IN = "a placeholder that was never filled in. Render the template first, or write the value"

_PLACEHOLDER = re.compile(
    r"""
    \$?\{\{[^{}\n]{1,200}\}\}        # Helm, Jinja, Argo, GitHub Actions
    | \{%[^%\n]{1,200}+%\}           # a Jinja statement
    | \$\{[^{}\n]{1,200}\}           # the shell, envsubst, Terraform
    | \$\([^()\n]{1,200}\)           # Kubernetes, kustomize, a shell's command
    | \$[A-Za-z_]\w{0,200}
    | %[A-Za-z_]\w{1,200}%           # cmd
    | <[A-Za-z][\w -]{0,60}>         # a manual's <your-host>
    | \{[A-Za-z_][\w.]{0,60}\}       # Python's format
    """,
    re.VERBOSE,
)


def find_placeholder(text: str) -> re.Match[str] | None:
    return _PLACEHOLDER.search(text)
